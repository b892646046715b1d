use anyhow::Result;

/// One thing to do. It keeps no record of having run: it looks at the world.
pub struct Step<'a> {
    pub(super) description: String,
    pub(super) details: Vec<String>,
    /// `None` for a step that changes nothing.
    is_done: Option<Box<dyn Fn() -> Result<bool> + 'a>>,
    pub(super) run: Box<dyn Fn() -> Result<()> + 'a>,
}

impl<'a> Step<'a> {
    /// A change. `is_done` is asked for the plan, before any earlier step has run, and again when
    /// the step's turn comes.
    pub fn new(
        description: impl Into<String>,
        is_done: impl Fn() -> Result<bool> + 'a,
        run: impl Fn() -> Result<()> + 'a,
    ) -> Self {
        Self { is_done: Some(Box::new(is_done)), ..Self::check(description, run) }
    }

    /// A wait or a verification. It changes nothing, and runs each time that the plan is applied.
    pub fn check(description: impl Into<String>, run: impl Fn() -> Result<()> + 'a) -> Self {
        Self {
            description: description.into(),
            details: Vec::new(),
            is_done: None,
            run: Box::new(run),
        }
    }

    /// Lines to show under the description.
    pub fn details(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.details.extend(lines.into_iter().map(Into::into));
        self
    }

    /// Runs it unless it is done: for a step that another makes only when its own turn comes.
    pub fn carry_out(&self) -> Result<()> {
        if self.state()? == State::Done { Ok(()) } else { (self.run)() }
    }

    pub(super) fn state(&self) -> Result<State> {
        Ok(match &self.is_done {
            None => State::Check,
            Some(is_done) if is_done()? => State::Done,
            Some(_) => State::Pending,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Done,
    Pending,
    Check,
}
