//! The real PostgreSQL provider, on a real server on loopback. `scripts/test --postgresql` runs these.

use pravo_harness::{Postgresql, Sandbox};

use crate::support::roots::assert_recorded;
use crate::support::specs::{actions, apply, assert_settled};
use crate::support::tofu::edit;

const OWNED_DATABASE: &str = r#"
first_role: $pg.#Resource.postgresql_role & {
	name:             "shop"
	login:            true
	password:         "dummy-password"
	connection_limit: 5
}
first_database: $pg.#Resource.postgresql_database & {name: "shop", owner: first_role.name}
"#;

const GRANTED_SCHEMA: &str = r#"
reader: $pg.#Resource.postgresql_role & {name: "reader"}
orders: $pg.#Resource.postgresql_schema & {
	name:     "orders"
	database: first_database.name
	owner:    first_role.name
}
usage: $pg.#Resource.postgresql_grant & {
	database:    first_database.name
	schema:      orders.name
	role:        reader.name
	object_type: "schema"
	privileges: ["USAGE"]
}
"#;

fn applied(server: &Postgresql, resources: &str) -> Sandbox {
    let (sandbox, port, admin) = (server.sandbox(), server.address.port(), Postgresql::ADMIN);
    let source = format!(
        r#"package demo
        import "pravo.dev/providers/hashicorp/postgresql"
        $pg: postgresql.#Provider & {{
            host: "127.0.0.1", port: {port}, username: "{admin}", sslmode: "disable"
        }}
        {resources}"#
    );
    sandbox.write_root(".", &source);
    sandbox.pravo("init").succeeds();
    apply(&sandbox);
    sandbox
}

#[test]
#[ignore = "needs PostgreSQL and its provider: scripts/test --postgresql"]
fn only_a_change_by_hand_is_drift() {
    let server = Postgresql::start();
    let sandbox = applied(&server, &format!("{OWNED_DATABASE}{GRANTED_SCHEMA}"));
    sandbox.pravo("drift").succeeds();
    sandbox.pravo("drift").succeeds();

    for (old, new) in [
        ("connection_limit: 5", "connection_limit: 6"),
        (r#"["USAGE"]"#, r#"["USAGE", "CREATE"]"#),
        (
            r#"name: "reader""#,
            r#"name: "reader", search_path: ["orders"]"#,
        ),
    ] {
        edit(&sandbox, "main.cue", old, new);
        apply(&sandbox);
        sandbox.pravo("drift").succeeds();
    }

    for (statement, changed) in [
        ("ALTER ROLE shop CONNECTION LIMIT 50", "first_role"),
        ("ALTER DATABASE shop OWNER TO reader", "first_database"),
        ("ALTER SCHEMA orders OWNER TO admin", "orders"),
        ("REVOKE CREATE ON SCHEMA orders FROM reader", "usage"),
    ] {
        server.sql("shop", statement);
        let drift = sandbox.pravo("drift").exits(2);
        drift.mentions("1 of 5").mentions(&format!("# {changed} ("));
        apply(&sandbox);
        sandbox.pravo("drift").succeeds();
    }
    assert_settled(&sandbox);
}

#[test]
#[ignore = "needs PostgreSQL and its provider: scripts/test --postgresql"]
fn renaming_the_nodes_of_a_role_and_its_database_takes_one_apply() {
    let server = Postgresql::start();
    let sandbox = applied(&server, OWNED_DATABASE);
    // The new addresses sort after the old ones the first time, and before them the second.
    for (old, new) in [("first_", "second_"), ("second_", "another_")] {
        edit(&sandbox, "main.cue", old, new);
        apply(&sandbox);
        let nodes = [format!("{new}database"), format!("{new}role")];
        assert_recorded(&sandbox, &[&nodes[0], &nodes[1]]);
        let owner = "SELECT datdba::regrole FROM pg_database WHERE datname = 'shop'";
        assert_eq!(server.sql("postgres", owner), "shop");
        sandbox.pravo("drift").succeeds();
        assert_eq!(actions(&sandbox, "--full --refresh=all"), [""; 0]);
    }
}
