//! The resource types that come due with time alone.

/// What a provider plans for these depends on the clock, so an unchanged configuration does not
/// mean that nothing is to be done. They are never skipped, and are read whatever their age.
/// `docs/language.md` has the same list.
const DEPEND_ON_THE_CLOCK: [&str; 11] = [
    "acme_certificate",
    "gitlab_group_access_token",
    "gitlab_personal_access_token",
    "gitlab_project_access_token",
    "time_rotating",
    "tls_locally_signed_cert",
    "tls_self_signed_cert",
    "vault_pki_secret_backend_cert",
    "vault_pki_secret_backend_sign",
    "vault_token",
    "venafi_certificate",
];

pub(super) fn depends_on_the_clock(type_name: &str) -> bool {
    DEPEND_ON_THE_CLOCK.contains(&type_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_type() {
        let manual = include_str!("../../docs/language.md");
        for name in DEPEND_ON_THE_CLOCK {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
