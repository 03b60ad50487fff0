//! What the target's next apply takes after a change of ownership, and what else a plan warns of. Pure.

mod effect;
mod exposure;
mod joint;
mod next_apply;
mod warning;

pub use effect::{Effect, EffectKind};
pub use exposure::Exposure;
pub use joint::Joint;
pub use next_apply::{Forecast, NoForecast, is_only_metadata};
pub use warning::{Warning, WarningKind};
