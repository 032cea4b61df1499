//! Where credentials come from, what they must allow, and what happens when they expire.
//!
//! Each token service here is a loopback stand-in. Those for AWS hand out sessions that MinIO
//! really checks.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use pravo_harness::{
    ACCESS_KEY, Action, Backend, Process, Proxy, Reply, Request, Responder, Sandbox, Session, tools,
};
use serde_json::{Value, json};

use crate::support::cloud::{Cloud, unrecorded};
use crate::support::roots::{assert_recorded, assert_unlocked};
use crate::support::stores::{PROMPTLY, WEB, behind_proxy};

const ROLE: &str = "arn:aws:iam::123456789012:role/state";
const AUDIENCE: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci";

fn authorisation(request: &Request) -> &str {
    request.header("authorization").unwrap_or_default()
}

fn forget_aws_keys(sandbox: &mut Sandbox) {
    sandbox.unset_variable("AWS_ACCESS_KEY_ID");
    sandbox.unset_variable("AWS_SECRET_ACCESS_KEY");
}

fn use_session(sandbox: &mut Sandbox, session: &Session) {
    sandbox.set_variable("AWS_ACCESS_KEY_ID", &session.access_key);
    sandbox.set_variable("AWS_SECRET_ACCESS_KEY", &session.secret_key);
    sandbox.set_variable("AWS_SESSION_TOKEN", &session.token);
}

fn write_profile(sandbox: &Sandbox, session: &Session) {
    let profile = format!(
        "[default]\naws_access_key_id={}\naws_secret_access_key={}\naws_session_token={}\n",
        session.access_key, session.secret_key, session.token
    );
    sandbox.write("../home/.aws/credentials", profile);
}

/// Grants a new session for any way of assuming a role.
fn aws_token_service() -> Responder {
    Responder::start(|request| {
        let action = request.parameter("Action").unwrap();
        let result = format!(
            "<{action}Result>{}</{action}Result>",
            Session::start(None).xml
        );
        Reply::new(
            200,
            format!("<{action}Response>{result}</{action}Response>"),
        )
    })
}

fn role_settings(service: &Responder, more: &str) -> String {
    format!(
        "assume_role: {{role_arn: {ROLE:?}, endpoint: {:?}, {more}}}",
        service.endpoint()
    )
}

#[track_caller]
fn assert_applies_under_a_session(cloud: &Cloud, proxy: &Proxy) {
    cloud.pravo("apply --auto-approve").succeeds();
    assert!(cloud.node("web")["record"].is_object());
    for request in proxy.requests() {
        assert!(request.header("x-amz-security-token").is_some());
    }
}

/// Starts an apply, and while its provider is busy has the store turn on its credentials.
#[track_caller]
fn expire_during_a_change(cloud: &Cloud, proxy: &Proxy, refusal: Action) -> Process {
    let apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    let identity = |request: &Request| {
        let token = request.header("x-amz-security-token");
        token.unwrap_or(authorisation(request)).to_owned()
    };
    let expired = identity(proxy.requests().last().unwrap());
    proxy.set_rule(move |request| {
        if identity(request) == expired {
            refusal
        } else {
            Action::Forward
        }
    });
    apply
}

#[track_caller]
fn assert_carries_on(cloud: &Cloud, apply: Process) {
    cloud.release("create web");
    apply.finish().succeeds().omits("check the provider");
    assert_recorded(cloud, &["web"]);
    assert_unlocked(cloud);
}

#[test]
fn a_role_is_assumed_once_with_every_setting() {
    let service = aws_token_service();
    let more = r#"session_name: "ci-42", external_id: "tenant-7", duration: "20m""#;
    let (cloud, proxy) = behind_proxy(Backend::Minio, &role_settings(&service, more), WEB);
    assert_applies_under_a_session(&cloud, &proxy);
    let [request] = &service.requests()[..] else {
        panic!("the role was not assumed exactly once");
    };
    assert!(authorisation(request).contains(&format!("Credential={ACCESS_KEY}/")));
    let names = [
        "RoleArn",
        "RoleSessionName",
        "ExternalId",
        "DurationSeconds",
    ];
    let values = names.map(|name| request.parameter(name).unwrap_or_default());
    assert_eq!(values, [ROLE, "ci-42", "tenant-7", "1200"]);
}

#[test]
fn a_role_that_is_refused_is_named_and_nothing_else_is_tried() {
    let service = Responder::start(|_| {
        let error = "<Error><Code>AccessDenied</Code><Message>not trusted</Message></Error>";
        Reply::new(403, format!("<ErrorResponse>{error}</ErrorResponse>"))
    });
    let (cloud, proxy) = behind_proxy(Backend::Minio, &role_settings(&service, ""), WEB);
    cloud
        .pravo("plan")
        .exits(1)
        .mentions(&format!("cannot assume {ROLE}"))
        .mentions("not trusted");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_web_identity_is_exchanged_for_a_session() {
    let service = aws_token_service();
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, "", WEB);
    forget_aws_keys(&mut cloud);
    cloud.write("token", "from-the-ci-system");
    cloud.set_variable("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
    cloud.set_variable("AWS_ROLE_ARN", ROLE);
    cloud.set_variable("AWS_ENDPOINT_URL_STS", service.endpoint());
    assert_applies_under_a_session(&cloud, &proxy);
    let token = service.requests()[0].parameter("WebIdentityToken");
    assert_eq!(token.as_deref(), Some("from-the-ci-system"));
}

#[test]
fn a_profile_signs_on_with_its_cached_token() {
    let session = Session::start(None);
    let portal = Responder::start(move |_| {
        let credentials = json!({
            "accessKeyId": session.access_key,
            "secretAccessKey": session.secret_key,
            "sessionToken": session.token,
            "expiration": 4_000_000_000_000_u64,
        });
        Reply::new(200, json!({"roleCredentials": credentials}).to_string())
    });
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, r#"profile: "staff""#, WEB);
    cloud.set_variable("AWS_ENDPOINT_URL_SSO", portal.endpoint());
    let profile = "[profile staff]\nsso_session=work\nsso_account_id=123456789012\n\
        sso_role_name=state\n[sso-session work]\nsso_region=us-east-1\nsso_start_url=";
    cloud.write(
        "../home/.aws/config",
        format!("{profile}{}\n", portal.endpoint()),
    );
    // The file's name is the SHA-1 of the session's.
    cloud.write(
        "../home/.aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json",
        json!({"accessToken": "signed-on", "expiresAt": "2999-01-01T00:00:00Z"}).to_string(),
    );
    assert_applies_under_a_session(&cloud, &proxy);
    assert_eq!(
        portal.requests()[0].header("x-amz-sso_bearer_token"),
        Some("signed-on")
    );
}

#[test]
fn a_credential_process_is_run_again_before_its_credentials_expire() {
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, r#"profile: "helper""#, WEB);
    // Keeps requests coming while the provider is busy.
    cloud.set_variable("PRAVO_LEASE", "6s");
    let offer = |session: &Session, seconds| {
        let expiry = jiff::Timestamp::now() + std::time::Duration::from_secs(seconds);
        let offer = json!({
            "Version": 1,
            "AccessKeyId": session.access_key,
            "SecretAccessKey": session.secret_key,
            "SessionToken": session.token,
            "Expiration": expiry.strftime("%FT%TZ").to_string(),
        });
        cloud.write("offer.new", offer.to_string());
        fs::rename(cloud.path("offer.new"), cloud.path("offer.json")).unwrap();
    };
    cloud.write(
        "../home/.aws/config",
        "[profile helper]\ncredential_process=cat offer.json\n",
    );
    offer(&Session::start(None), 20);
    let mut apply = cloud.spawn_held("apply --auto-approve", &["create web"], "");
    let next = Session::start(None);
    offer(&next, 3600);
    // The store has rejected nothing, so only the expiry can bring this about.
    apply.wait_for("it used the next session", |_| {
        let is_next = |request: &Request| authorisation(request).contains(&next.access_key);
        proxy.requests().last().is_some_and(is_next)
    });
    assert_carries_on(&cloud, apply);
}

#[test]
fn a_role_that_expires_during_a_change_is_assumed_again() {
    let service = aws_token_service();
    let (cloud, proxy) = behind_proxy(Backend::Minio, &role_settings(&service, ""), WEB);
    let apply = expire_during_a_change(&cloud, &proxy, Action::Fail(400, "ExpiredToken"));
    assert_carries_on(&cloud, apply);
}

#[test]
fn a_profile_that_is_rewritten_during_a_change_is_read_again() {
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, "", WEB);
    forget_aws_keys(&mut cloud);
    write_profile(&cloud, &Session::start(None));
    let apply = expire_during_a_change(&cloud, &proxy, Action::Fail(403, "InvalidAccessKeyId"));
    write_profile(&cloud, &Session::start(None));
    assert_carries_on(&cloud, apply);
}

#[test]
fn a_result_is_kept_and_named_when_expired_credentials_cannot_be_renewed() {
    let (mut cloud, proxy) = behind_proxy(Backend::Minio, "", WEB);
    use_session(&mut cloud, &Session::start(None));
    cloud.set_variable("PRAVO_STORE_RETRY", "2s");
    let apply = expire_during_a_change(&cloud, &proxy, Action::Fail(400, "ExpiredToken"));
    cloud.release("create web");
    (apply.finish().exits(1))
        .mentions("expired credentials")
        .mentions(&unrecorded("creation", "web"))
        .mentions("pravo state recover");
    cloud.shell("grep -r web-1 .pravo/unrecorded").succeeds();
}

/// A session under the policy that `docs/stores.md` gives after `heading`.
fn documented_session(sandbox: &Sandbox, heading: &str) -> Session {
    let page = fs::read_to_string(tools::repository().join("docs/stores.md")).unwrap();
    let (_, section) = page.split_once(heading).unwrap();
    let (_, block) = section.split_once("```json").unwrap();
    let (policy, _) = block.split_once("```").unwrap();
    let policy = policy.replace("BUCKET", sandbox.bucket().name());
    let policy: Value = serde_json::from_str(&policy.replace("PREFIX", "demo")).unwrap();
    Session::start(Some(&policy.to_string()))
}

#[test]
fn the_documented_policies_are_enough_and_the_one_for_planning_changes_nothing() {
    let mut cloud = Cloud::new(Backend::Minio, &[("web", r#"value: "1""#)]);
    let planner = documented_session(&cloud, "### To plan");
    let applier = documented_session(&cloud, "### To apply");
    use_session(&mut cloud, &applier);
    cloud.pravo("apply --auto-approve").succeeds();

    use_session(&mut cloud, &planner);
    let before = cloud.state(".");
    cloud.declare(&[("web", r#"value: "2""#)]);
    for command in [
        "plan --out change.plan",
        "state list",
        "state locks",
        "state log",
        "output",
    ] {
        cloud.pravo(command).succeeds();
    }
    cloud
        .pravo("apply change.plan")
        .exits(1)
        .mentions("access denied");
    assert_eq!(cloud.started("update web"), 0);
    assert!(cloud.state(".") == before);

    use_session(&mut cloud, &applier);
    cloud.pravo("apply change.plan").succeeds();
    cloud.pravo("destroy --auto-approve").succeeds();
    let is_left_over = |key: &String| key.starts_with("leases/") || key.starts_with("probes/");
    assert_eq!(cloud.state(".").into_keys().find(is_left_over), None);
}

/// Gives `token-1`, `token-2` and so on, and under `/impersonate` a service account's token.
fn google_token_service() -> Responder {
    let issued = AtomicUsize::new(0);
    Responder::start(move |request| {
        let reply = if request.path().starts_with("/impersonate") {
            json!({"accessToken": "of-the-account", "expireTime": "2999-01-01T00:00:00Z"})
        } else {
            json!({
                "access_token": format!("token-{}", issued.fetch_add(1, Ordering::Relaxed) + 1),
                "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
                "token_type": "Bearer",
                "expires_in": 3600,
            })
        };
        Reply::new(200, reply.to_string())
    })
}

/// What `gcloud iam workload-identity-pools create-cred-config` writes.
fn federation(sandbox: &Sandbox, service: &Responder) -> Value {
    sandbox.write("identity", "from-the-ci-system");
    json!({
        "type": "external_account",
        "audience": AUDIENCE,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": service.endpoint(),
        "credential_source": {"file": sandbox.path("identity")},
    })
}

#[track_caller]
fn assert_applies_with_token(cloud: &Cloud, proxy: &Proxy, token: &str) {
    cloud.pravo("apply --auto-approve").succeeds();
    assert!(cloud.node("web")["record"].is_object());
    for request in proxy.requests() {
        assert_eq!(authorisation(&request), format!("Bearer {token}"));
    }
}

#[test]
fn a_federated_identity_is_exchanged_once_for_a_google_token() {
    let service = google_token_service();
    let (mut cloud, proxy) = behind_proxy(Backend::Gcs, "", WEB);
    cloud.write("federation.json", federation(&cloud, &service).to_string());
    cloud.set_variable("GOOGLE_APPLICATION_CREDENTIALS", "federation.json");
    assert_applies_with_token(&cloud, &proxy, "token-1");
    let [request] = &service.requests()[..] else {
        panic!("the identity was not exchanged exactly once");
    };
    let values = ["audience", "subject_token"].map(|name| request.parameter(name).unwrap());
    assert_eq!(values, [AUDIENCE, "from-the-ci-system"]);
}

#[test]
fn a_federated_identity_impersonates_an_account_and_the_setting_beats_the_environment() {
    let service = google_token_service();
    let (mut cloud, proxy) = behind_proxy(Backend::Gcs, r#"credentials: "federation.json""#, WEB);
    let mut file = federation(&cloud, &service);
    file["service_account_impersonation_url"] =
        format!("{}/impersonate", service.endpoint()).into();
    cloud.write("federation.json", file.to_string());
    cloud.set_variable("GOOGLE_APPLICATION_CREDENTIALS", "absent.json");
    assert_applies_with_token(&cloud, &proxy, "of-the-account");
    assert_eq!(authorisation(&service.requests()[1]), "Bearer token-1");
    // The path starts at the root, wherever pravo is run.
    cloud
        .shell("cd .. && pravo -C demo state list")
        .succeeds()
        .prints("web");
}

#[test]
fn a_person_who_has_logged_in_with_gcloud_needs_no_setting() {
    let service = google_token_service();
    let (cloud, proxy) = behind_proxy(Backend::Gcs, "", WEB);
    let login = json!({
        "type": "authorized_user",
        "client_id": "dummy",
        "client_secret": "dummy",
        "refresh_token": "dummy",
        "token_uri": service.endpoint(),
    });
    cloud.write(
        "../home/.config/gcloud/application_default_credentials.json",
        login.to_string(),
    );
    assert_applies_with_token(&cloud, &proxy, "token-1");
}

#[test]
fn a_google_token_that_expires_during_a_change_is_replaced() {
    let service = google_token_service();
    let (cloud, proxy) = behind_proxy(Backend::Gcs, r#"credentials: "federation.json""#, WEB);
    cloud.write("federation.json", federation(&cloud, &service).to_string());
    let apply = expire_during_a_change(&cloud, &proxy, Action::Fail(401, "AuthenticationRequired"));
    assert_carries_on(&cloud, apply);
}

#[test]
fn missing_or_unusable_google_credentials_are_named_promptly() {
    let refusing = Responder::start(|_| Reply::new(400, r#"{"error": "invalid_grant"}"#));
    let (mut cloud, proxy) = behind_proxy(Backend::Gcs, "", WEB);
    let refused = |cloud: &Cloud, cause: &str| {
        let outcome = (cloud.pravo("plan").exits(1))
            .mentions("no usable credentials for gs://bucket-")
            .mentions(cause)
            .omits("hush");
        assert!(
            outcome.elapsed < PROMPTLY,
            "{:?} for {outcome}",
            outcome.elapsed
        );
    };
    refused(&cloud, "set GOOGLE_APPLICATION_CREDENTIALS");
    cloud.set_variable("GOOGLE_APPLICATION_CREDENTIALS", "key.json");
    refused(&cloud, "key.json: No such file");

    let bad_key = json!({
        "type": "service_account",
        "client_email": "state@example.test",
        "private_key_id": "1",
        "private_key": "hush",
        "project_id": "example",
    });
    for (content, cause) in [
        ("hush".to_owned(), "it is not JSON"),
        ("[]".to_owned(), "not a credentials file"),
        (
            r#"{"type": "other"}"#.to_owned(),
            "\"other\" are not supported",
        ),
        (bad_key.to_string(), "private key"),
        (federation(&cloud, &refusing).to_string(), "invalid_grant"),
    ] {
        cloud.write("key.json", content);
        refused(&cloud, cause);
    }
    assert!(proxy.requests().is_empty());
}
