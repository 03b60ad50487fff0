//! What the target's next apply removes after a change of ownership, and what else a plan warns of. Pure.

mod effect;
mod joint;
mod next_apply;
mod prediction;
mod warning;

pub use effect::{Effect, EffectKind};
pub use joint::{Joint, handed_over};
pub use next_apply::{Forecast, SentManifest};
pub use warning::{Exposure, Warning, WarningKind};
