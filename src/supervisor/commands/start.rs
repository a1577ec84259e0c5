//! `start` and `restart`.

use std::rc::Rc;

use futures_util::future::join_all;

use super::lookup;
use crate::catalog::{loader, snapshot};
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share, Start};
use crate::config::instance_id::InstanceId;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::instance::{InstanceHandle, PlanSource};
use crate::supervisor::ledger::Interruptible;
use crate::supervisor::lifecycle::{Reply, StopKind};
use crate::supervisor::observe;
use crate::supervisor::table::InstanceTable;

#[derive(Clone, Copy)]
pub enum Mode {
    Start,
    Restart,
}

/// Acts on one server, or with `None` on every enabled one.
pub async fn start(
    table: &Rc<InstanceTable>,
    id: Option<&ServerId>,
    mode: Mode,
    caller: &Caller,
) -> Result<Vec<ToolResult>> {
    let act = async |server: &ServerId| {
        let work = table.ledger.turns.begin(server).await;
        if id.is_some() && store::is_disabled_by_default(&table.state, server) {
            store::set(&table.state, server, &[("enabled", true.into())])?;
        }
        let entry = lookup::fail_if_unknown_or_disabled(store::load_enabled(&table.state, server))?;
        let before = observe::server(table, server);
        // An on-demand plain process runs only for the servers that need it.
        let is_idle = |entry: &Entry| !before.after.is_active() || entry.is_plain_process();
        let outcome = match entry {
            Ok(entry) if id.is_none() && entry.start == Start::OnDemand && is_idle(&entry) => {
                Ok(Outcome::LeftIdle)
            }
            Ok(entry) => act_on(table, server, &entry, mode, caller, &work).await,
            Err(fault) => Err(fault),
        };
        Result::Ok(observe::after(table, &before, outcome))
    };
    if let Some(id) = id {
        return Ok(vec![act(id).await?]);
    }
    let results =
        Vec::from_iter(join_all(store::ids(&table.state).iter().map(act)).await.into_iter().flatten());
    if results.is_empty() {
        return Err(
            Code::NoEnabledTools.fault("no tool is enabled", "Register one with `chatloop-tools add`.")
        );
    }
    Ok(results)
}

async fn act_on(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    entry: &Entry,
    mode: Mode,
    caller: &Caller,
    work: &Interruptible,
) -> Result<Outcome> {
    // Names that come from the id cannot clash, so only a chosen prefix needs the check.
    let check_names =
        || entry.prefix.as_ref().and_then(|_| loader::load(&table.state).clash_of(id)).map_or(Ok(()), Err);
    check_names()?;
    state_dir::remove(&table.state.hold(id))?;
    let outcome = match mode {
        Mode::Start => start_one(table, id, entry, caller, work).await?,
        Mode::Restart => restart_one(table, id, entry, caller, work).await?,
    };
    work.check()?;
    // A first start pins the server, and only then are its names known.
    check_names().map(|()| outcome)
}

async fn start_one(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    entry: &Entry,
    caller: &Caller,
    work: &Interruptible,
) -> Result<Outcome> {
    let instance = table.instance_for(id, entry, caller);
    let plan = match instance.status().plan {
        Some(running) => PlanSource::Known(Ok(running)),
        None => table.lazy_plan(&instance.id, entry, caller),
    };
    if instance.id.share() != Share::All {
        return arm(table, &instance, plan, work).await;
    }
    let is_launched = matches!(instance.start(plan, None).await?, Reply::Launched);
    Ok(if is_launched { Outcome::Started } else { Outcome::AlreadyRunning })
}

pub async fn restart_one(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    entry: &Entry,
    caller: &Caller,
    work: &Interruptible,
) -> Result<Outcome> {
    let instance = table.instance(InstanceId::serving(id, entry.share, &caller.client, &caller.cwd));
    if entry.share != Share::All {
        stop_all(table.instances_of(id)).await?;
        work.check()?;
        return arm(table, &instance, table.lazy_plan(&instance.id, entry, caller), work).await;
    }
    // The server may have run per project or per client before an edit.
    let others = Vec::from_iter(table.instances_of(id).into_iter().filter(|other| other.id != instance.id));
    if !others.is_empty() {
        // Those instances are not stopped for a restart that cannot follow.
        table.plan(&instance.id, entry, caller).await?;
        work.check()?;
        stop_all(others).await?;
        work.check()?;
        // An edit may have removed or disabled the server in the meantime.
        store::load_enabled(&table.state, id)?;
    }
    instance.restart(table.lazy_plan(&instance.id, entry, caller)).await?;
    Ok(Outcome::Restarted)
}

async fn stop_all(instances: Vec<Rc<InstanceHandle>>) -> Result<()> {
    join_all(instances.iter().map(|instance| instance.stop(StopKind::Stop))).await.into_iter().collect()
}

/// Lets each client's first call start an instance of a server that is not shared by all. Pins the server if it has
/// no snapshot, so that clients can list it.
async fn arm(
    table: &InstanceTable,
    instance: &InstanceHandle,
    plan: PlanSource,
    work: &Interruptible,
) -> Result<Outcome> {
    let id = &instance.id.server;
    if snapshot::load(&table.state, id)?.is_none() {
        let offer = instance.inspect(plan).await?;
        work.check()?;
        // Another command may have pinned it in the meantime.
        if snapshot::load(&table.state, id)?.is_none() {
            snapshot::save(&table.state, id, &offer.listing)?;
        }
    }
    table.arm(id);
    Ok(Outcome::Armed)
}
