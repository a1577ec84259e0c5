//! The bugs that a test can plant in the wiring, to show that the invariants catch them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    GatewayHasNoTimer,
    GatewayWritesFailuresTwice,
    GatewayTakesEveryEndAsOrderly,
    GatewayReportsUnknownAsRefused,
    FramesGoToFirstClient,
    RunClosesWithoutFailingCalls,
    RunEndsBeforeItsProcess,
    RunIgnoresLock,
    InstanceForgetsStopWaiters,
    InstanceRepliesTwice,
    InstanceNeverChecksIdleness,
    InstanceKeepsRefusingCalls,
    ReloadLosesUnreadOutput,
}
