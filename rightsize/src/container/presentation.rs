//! How messages, reports and the timings present a container.

use super::Scope;

pub(crate) struct Presentation {
    /// The image as the user wrote it.
    pub(crate) image: String,
    /// Its fixture's name, with its place in an array and its display name.
    pub(super) fixture_label: Option<String>,
    /// The members of an array share one.
    pub(crate) timings_row: String,
    /// Text of the line with which its set-up ends, and a report begins.
    pub(super) report_start: Option<String>,
}

impl Presentation {
    /// For a container that the current scope starts or adopts.
    pub(crate) fn new(
        image: String,
        display_name: Option<&str>,
        report_start: Option<String>,
    ) -> Self {
        let with_display_name = |fixture: Option<&str>| match (fixture, display_name) {
            (Some(fixture), Some(name)) => Some(format!("{fixture}.{name}")),
            (fixture, name) => fixture.or(name).map(str::to_owned),
        };
        let member = Scope::current().and_then(|scope| scope.label());
        let fixture_label = with_display_name(member.as_deref());
        let timings_row = with_display_name(Scope::current_fixture()).unwrap_or(image.clone());
        Self { image, fixture_label, timings_row, report_start }
    }
}
