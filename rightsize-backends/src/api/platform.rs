use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Failure;

/// The processor that a Linux image is for: `linux/architecture[/variant]`, in OCI's words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    architecture: String,
    variant: Option<String>,
}

impl Platform {
    /// Takes OCI's name for the architecture, or that of `std::env::consts::ARCH`.
    pub fn new(architecture: &str, variant: Option<&str>) -> Self {
        let architecture = oci_architecture(architecture);
        let is_implied = |variant: &str| {
            variant.is_empty()
                || matches!((architecture, variant), ("arm64", "v8") | ("amd64", "v1"))
        };
        let variant = variant.filter(|variant| !is_implied(variant)).map(str::to_owned);
        Self { architecture: architecture.to_owned(), variant }
    }

    /// Such as `amd64` or `arm64`.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// Such as `v7`.
    pub fn variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// Whether an image for `other` will do. Many images do not name their variant.
    pub fn accepts(&self, other: &Self) -> bool {
        self.architecture == other.architecture
            && self.variant().zip(other.variant()).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

impl FromStr for Platform {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let lowercase = text.trim().to_lowercase();
        let is_word = |word: &&str| {
            !word.is_empty()
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let words: Vec<_> = lowercase.split('/').collect();
        match words[..] {
            ["linux", architecture, ref variant @ ..]
                if variant.len() <= 1 && words.iter().all(is_word) =>
            {
                Ok(Self::new(architecture, variant.first().copied()))
            }
            _ => Err(Failure::other(format!("`{}` is not a Linux platform", text.escape_debug()))
                .with_hint("write it like `linux/amd64`, `linux/arm64` or `linux/arm/v7`")),
        }
    }
}

impl Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "linux/{}", self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(formatter, "/{variant}"))
    }
}

/// OCI's name for an architecture that is spelt as `std::env::consts::ARCH` does.
pub(crate) fn oci_architecture(architecture: &str) -> &str {
    match architecture {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "powerpc64" => "ppc64le",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn platform(text: &str) -> Platform {
        text.parse().unwrap()
    }

    #[test]
    fn every_spelling_of_a_platform_is_the_same_one() {
        assert_eq!(platform(" Linux/x86_64\r").to_string(), "linux/amd64");
        assert_eq!(platform("linux/aarch64"), platform("linux/arm64/v8"));
        assert!(platform("linux/arm/v7").accepts(&platform("linux/arm")));
        assert!(!platform("linux/arm/v7").accepts(&platform("linux/arm/v6")));
    }

    #[test]
    fn refuses_what_is_no_linux_platform() {
        for text in ["", "amd64", "linux", "linux/", "windows/amd64", "linux/a&b", "linux/a/b/c"] {
            assert!(text.parse::<Platform>().is_err(), "{text}");
        }
    }
}
