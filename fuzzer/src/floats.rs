//! Where the input's floats are.

use brink_solver::Field;

use crate::tuning::MOST_FIELDS;

/// The float fields that traces have shown.
#[derive(Default)]
pub(crate) struct Floats(Vec<Field>);

impl Floats {
    pub(crate) fn fields(&self) -> &[Field] {
        &self.0
    }

    pub(crate) fn add_fields(&mut self, fields: &[Field]) {
        for field in fields {
            if self.0.len() < MOST_FIELDS && !self.0.contains(field) {
                self.0.push(*field);
            }
        }
    }
}
