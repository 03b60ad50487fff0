//! The result of a check, in which "not checked" can't pass for "passed".

/// Each text is a phrase for a person, with no field value in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    Passed,
    /// What could not be checked, or why not.
    NotMade(String),
    /// What was found.
    Failed(String),
}

/// So that a result which no one has filled in is no pass.
impl Default for Check {
    fn default() -> Self {
        Self::NotMade("nothing was forecast".into())
    }
}

impl Check {
    /// For a check that was made.
    pub fn of(failure: Option<String>) -> Self {
        failure.map_or(Self::Passed, Self::Failed)
    }

    /// A failure counts before a check that was not made, and that before a pass. Of two alike, the first stays.
    pub fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Passed, _) | (Self::NotMade(_), Self::Failed(_)) => other,
            _ => self,
        }
    }

    /// A pass doesn't count if there is a reason to doubt that the check saw everything.
    pub fn unless(self, doubt: Option<String>) -> Self {
        self.and(doubt.map_or(Self::Passed, Self::NotMade))
    }

    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(what) = self { Some(what) } else { None }
    }

    pub fn why_not_made(&self) -> Option<&str> {
        if let Self::NotMade(why) = self { Some(why) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::{Check::*, *};

    #[test]
    fn only_two_passes_make_a_pass() {
        let unmade = |why: &str| NotMade(why.into());
        let failed = |what: &str| Failed(what.into());
        for (first, second, expected) in [
            (Passed, Passed, Passed),
            (Passed, unmade("b"), unmade("b")),
            (unmade("a"), Passed, unmade("a")),
            (unmade("a"), unmade("b"), unmade("a")),
            (unmade("a"), failed("b"), failed("b")),
            (failed("a"), unmade("b"), failed("a")),
            (failed("a"), failed("b"), failed("a")),
            (Passed, Check::default(), Check::default()),
        ] {
            assert_eq!(first.clone().and(second.clone()), expected, "{first:?} and {second:?}");
        }
    }
}
