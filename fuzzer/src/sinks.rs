//! Reading, from the twin's records, the uses to which a wrong value is put.

use brink_campaign::{Role, Sink};
use brink_executor::{Program, SiteId};
use brink_protocol::shared::Record;
use brink_protocol::table::Site;
use brink_protocol::{Action, Kind, Op};

use crate::findings;

/// The label of the results of the error in question. The others are for earlier errors.
pub(crate) const OWN_LABEL: u8 = 1;

/// Whether `record` is the error `kind` at `site`.
pub(crate) fn is_error(record: &Record, (site, kind): (SiteId, Kind), program: &Program) -> bool {
    record.at.site == site && program.site(site).op.fired(&record.operands) == Some(kind)
}

/// The bits that an integer operation gives when it wraps, and whether its exact result lay above its type.
fn wrapped(site: &Site, kind: Kind, record: &Record) -> Option<(u128, bool)> {
    let [left, right] = [(site.op.left, 0), (site.op.right, 1)].map(|(ty, side)| {
        Some(ty.read(record.operands[side]))
            .map_or(0, |int| if int.negative { int.magnitude.wrapping_neg() } else { int.magnitude })
    });
    let bits = match site.op.action {
        _ if site.op.left.is_float() => return None,
        Action::Add => left.wrapping_add(right),
        Action::Sub => left.wrapping_sub(right),
        Action::Mul => left.wrapping_mul(right),
        Action::Shl if kind == Kind::ShiftOverflow => left << (right % 128),
        Action::Convert => left,
        _ => return None,
    };
    let is_below = matches!(kind, Kind::SignedUnderflow | Kind::UnsignedUnderflow)
        || matches!(site.op.action, Action::Shl | Action::Convert) && (left as i128) < 0;
    Some((bits & site.op.result.mask(), !is_below))
}

/// The sinks of the error `kind` at `site` among `records`: the first for each role.
pub(crate) fn of(records: &[Record], error: (SiteId, Kind), program: &Program) -> Vec<Sink> {
    let (own, own_place) = (program.site(error.0), program.place(error.0));
    let (mut sinks, mut wrong) = (Vec::<Sink>::new(), None);
    for record in records {
        if is_error(record, error, program) {
            wrong = wrapped(own, error.1, record);
            continue;
        }
        let (site, [left, right]) =
            (program.site(record.at.site), record.labels.map(|label| label & OWN_LABEL != 0));
        let wraps_back = || {
            let opposite = match error.1 {
                Kind::UnsignedUnderflow => Kind::UnsignedOverflow,
                Kind::UnsignedOverflow => Kind::UnsignedUnderflow,
                Kind::SignedUnderflow => Kind::SignedOverflow,
                _ => Kind::SignedUnderflow,
            };
            let width = own.op.left.mask();
            let takes_it =
                wrong.is_some_and(|(bits, _)| (record.operands[usize::from(!left)] ^ bits) & width == 0);
            // All the operations of a macro have one column, and need not be one expression.
            let is_beside = site.line == own.line
                && site.column != own.column
                && program.place(record.at.site).file == own_place.file;
            let is_alike = own.op.action != Action::Shl && site.op.left.bits == own.op.result.bits;
            sinks.is_empty()
                && takes_it
                && is_beside
                && is_alike
                && Op { result: site.op.left, ..site.op }.fired(&record.operands) == Some(opposite)
        };
        let role = match site.op.action {
            _ if !left && !right => continue,
            Action::Length => Role::Size,
            Action::Address => Role::Address,
            Action::Output | Action::OutputBytes => Role::Output,
            Action::Return => Role::Result,
            Action::Div | Action::Rem if right => Role::Divisor,
            Action::Less | Action::LessOrEqual => {
                let mask = own.op.result.mask() & site.op.left.mask();
                let is_as_it_was = |&(bits, _): &(u128, bool)| {
                    left != right
                        && !site.op.left.is_float()
                        && (record.operands[usize::from(right)] ^ bits) & mask == 0
                };
                // An exact result above its type is on the greater side of any comparison.
                match wrong.filter(is_as_it_was) {
                    Some((_, is_above)) if site.op.taken(&record.operands) == (is_above == right) => {
                        Role::Check
                    }
                    Some(_) => Role::MisledCheck,
                    None => Role::Comparison,
                }
            }
            Action::Equal | Action::Switch | Action::Bytes => Role::Comparison,
            Action::Add | Action::Sub if wraps_back() => Role::Undoing,
            _ => continue,
        };
        if sinks.iter().all(|sink| sink.role != role) {
            sinks.push(Sink {
                role,
                operation: site.operation(),
                place: findings::frame(&program.place(record.at.site)),
            });
        }
        // What follows is the exact value, though it has the label still.
        if role == Role::Undoing {
            break;
        }
    }
    sinks
}
