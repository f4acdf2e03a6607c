//! Reading, from the twin's records, the uses to which a wrong value is put.

use brink_campaign::{Place, Sink};
use brink_executor::{Fault, GuardId, Program, SiteId};
use brink_protocol::Idiom;
use brink_protocol::follow::{Role, Use, Wrongness};
use brink_protocol::shared::Record;

/// Whether `record` is a firing of the guard.
pub(crate) fn is_error(record: &Record, GuardId { site, kind }: GuardId, program: &Program) -> bool {
    record.kind != Record::USE
        && record.at.site == site
        && program.site(site).op.fired(&record.operands) == Some(kind)
}

/// The place to show for `site`. For one in a system header, that is the user's call which led to its use in `uses`.
fn users_place(site: SiteId, uses: &[&Record], program: &Program) -> Place {
    let place = program.place(site);
    if program.is_users(site) {
        return place;
    }
    let is_there = |record: &&&Record| program.place(record.at.site) == place;
    let call = uses.iter().rfind(is_there).map(|record| record.at.context);
    call.filter(|&call| call < program.site_count()).map_or(place, |call| program.place(call))
}

/// The first sink of each role and form among `records`. `crash` is how the fast program ends on that input.
pub(crate) fn of(records: &[Record], crash: Option<&Fault>, program: &Program) -> Vec<Sink> {
    let (mut sinks, uses) =
        (Vec::<Sink>::new(), Vec::from_iter(records.iter().filter(|it| it.kind == Record::USE)));
    let clamps = |site: SiteId| program.site(site).idiom == Some(Idiom::Clamp);
    for (index, record) in uses.iter().enumerate() {
        let Some(Use { role, form, via, overrun }) = Use::unpack(record.operands) else { continue };
        let via = via.filter(|&site| site < program.site_count());
        if role == Role::BypassedCheck && via.is_some_and(clamps) {
            continue;
        }
        let place = |site| users_place(site, &uses[..=index], program);
        let (via, used_at, site) = (via.map(place), place(record.at.site), program.site(record.at.site));
        let role = if role == Role::Match && site.has_constant { Role::MisledCheck } else { role };
        let is_fatal = |crash: &Fault| {
            !crash.is_out_of_memory && (crash.place.line, &crash.place.path) == (used_at.line, &used_at.path)
        };
        let can_overrun =
            matches!(role, Role::Size | Role::Outside | Role::BypassedCheck) && form < Wrongness::Modular;
        let sink = Sink {
            role,
            form,
            operation: site.operation(),
            crashes: can_overrun && crash.is_some_and(is_fatal),
            clamps: clamps(record.at.site),
            overrun,
            place: via.clone().filter(|_| overrun.is_none()).unwrap_or(used_at),
            via: via.filter(|_| overrun.is_some()),
        };
        match sinks.iter_mut().find(|known| (known.role, known.form) == (role, form)) {
            Some(known) if (sink.crashes, !sink.clamps) > (known.crashes, !known.clamps) => *known = sink,
            Some(_) => {}
            None => sinks.push(sink),
        }
    }
    sinks
}
