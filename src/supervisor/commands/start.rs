//! `start` and `restart`.

use futures_util::future::join_all;

use crate::catalog::{loader, snapshot};
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share, Start};
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::fleet::Fleet;
use crate::supervisor::instance::Halt;
use crate::supervisor::plan::Name;

pub async fn start(
    fleet: &Fleet,
    id: Option<&ServerId>,
    afresh: bool,
    caller: &Caller,
) -> Result<Vec<ToolResult>> {
    if let Some(id) = id.filter(|id| store::is_dormant(&fleet.state, id)) {
        store::set(&fleet.state, id, &[("enabled", true.into())])?;
    }
    let load = |id: &ServerId| {
        super::named(store::load_enabled(&fleet.state, id)).map(|entry| (fleet.observe(id), entry))
    };
    let tools = match id {
        Some(id) => vec![load(id)?],
        None => store::ids(&fleet.state).iter().filter_map(|id| load(id).ok()).collect(),
    };
    if tools.is_empty() {
        return Err(
            Code::NoEnabledTools.fault("no tool is enabled", "Register one with `chatloop-tools add`.")
        );
    }
    let act = async |(before, entry): (ToolResult, Result<Entry>)| {
        // A plain process that is on demand runs only for those that need it.
        let is_idle = |entry: &Entry| !before.after.is_active() || entry.ready.is_some();
        let outcome = match entry {
            Ok(entry) if id.is_none() && entry.start == Start::OnDemand && is_idle(&entry) => {
                Ok(Outcome::LeftIdle)
            }
            Ok(entry) => start_one(fleet, &before.tool_id, &entry, afresh, caller).await,
            Err(fault) => Err(fault),
        };
        fleet.conclude(&before, outcome)
    };
    Ok(join_all(tools.into_iter().map(act)).await)
}

async fn start_one(
    fleet: &Fleet,
    id: &ServerId,
    entry: &Entry,
    afresh: bool,
    caller: &Caller,
) -> Result<Outcome> {
    // Names that come from the id cannot clash, so a chosen prefix is always to blame.
    let check_names =
        || entry.prefix.as_ref().and_then(|_| loader::load(&fleet.state).clash_of(id)).map_or(Ok(()), Err);
    check_names()?;
    state_dir::remove(&fleet.state.hold(id))?;
    let instance = match afresh {
        true => fleet.instance(Name::serving(id, entry.share, caller)),
        false => fleet.instance_for(id, entry, caller),
    };
    let is_shared = instance.name.share() == Share::All;
    // Planned first: a tool is not stopped for a restart that cannot follow.
    let running = instance.view().plan.filter(|_| !afresh).map(Ok);
    let plan = running.unwrap_or_else(|| fleet.plan(&instance.name, entry, caller));
    if is_shared {
        plan.as_ref().map_err(Clone::clone)?;
    }
    if afresh {
        let others =
            fleet.instances(id).into_iter().filter(|other| !is_shared || other.name != instance.name);
        join_all(others.map(|other| other.halt(Halt::Stop))).await.into_iter().collect::<Result<()>>()?;
    }
    let outcome = if is_shared {
        // The start behind it reports whatever this one cannot end.
        drop(afresh.then(|| instance.halt(Halt::Restart)));
        match (instance.start(plan?).await?, afresh) {
            (_, true) => Outcome::Restarted,
            (true, false) => Outcome::Started,
            (false, false) => Outcome::AlreadyRunning,
        }
    } else {
        if snapshot::load(&fleet.state, id)?.is_none() {
            snapshot::save(&fleet.state, id, &instance.inspect(plan).await?)?;
        }
        fleet.armed.borrow_mut().insert(id.clone());
        Outcome::Armed
    };
    check_names().map(|()| outcome)
}
