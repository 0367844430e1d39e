//! Getting images to the nodes, and finding out what they hold.

pub(super) mod registry;
pub(super) mod survey;
