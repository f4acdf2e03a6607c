//! Guards on float arithmetic.

use anyhow::Result;

use super::sites::Sites;
use crate::ir::Node;

pub(super) fn mark<'c>(_sites: &mut Sites<'_, 'c>, _body: &[Node<'c>]) -> Result<()> {
    Ok(())
}
