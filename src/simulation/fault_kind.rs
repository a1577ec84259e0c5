//! The kinds of fault, and what each may do to a call.

#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FaultKind {
    Reload,
    IdleStop,
    Noise,
    ServerCrash,
    BrokenReply,
    Drift,
    GatewayDeath,
    SupervisorDeath,
    Stop,
    Restart,
    FailedStart,
    ServerFreeze,
    HungCall,
    Cancellation,
    SlowReader,
    ClockJump,
}

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    #[default]
    None,
    /// A call may fail. It may not time out, which would hide that it was lost.
    Failure,
    Timeout,
}

impl FaultKind {
    pub fn harm(self) -> Harm {
        match self {
            Self::Reload | Self::IdleStop | Self::Noise => Harm::None,
            Self::ServerCrash
            | Self::BrokenReply
            | Self::Drift
            | Self::GatewayDeath
            | Self::SupervisorDeath
            | Self::Stop
            | Self::Restart => Harm::Failure,
            // A cancelled call of a stateless client may have carried the question of another call.
            Self::Cancellation
            | Self::FailedStart
            | Self::ServerFreeze
            | Self::HungCall
            | Self::SlowReader
            | Self::ClockJump => Harm::Timeout,
        }
    }
}
