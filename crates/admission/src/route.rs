//! The webhook's endpoints.

/// The names in kebab case are the values of the `route` label.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Route {
    Mutate,
    Validate,
    MutatePod,
    ValidateHelm,
    ValidateConfig,
    PinPod,
}

impl Route {
    /// In the order of the variants, so that a route can index an array.
    pub const ALL: [Self; 6] = [
        Self::Mutate,
        Self::Validate,
        Self::MutatePod,
        Self::ValidateHelm,
        Self::ValidateConfig,
        Self::PinPod,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }
}
