//! What each family of guards means. The runtime's check, the fast program's inline test, the compiler's reduction
//! and the solver's distance are all worked out from here.

pub mod accuracy;
pub mod float;
pub mod gate;
pub mod gauge;
pub mod integer;
pub mod peak;
