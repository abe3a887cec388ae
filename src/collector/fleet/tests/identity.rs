use super::*;

const BMC: &str = "b0:3a:f2:b6:05:9f";
const A: &str = "3c:ec:ef:00:00:0a";
const B: &str = "3c:ec:ef:00:00:0b";
const C: &str = "3c:ec:ef:00:00:0c";

/// The first is stuck, and a moment later the second is done.
fn stuck_then_done(first: &Value, second: &Value) -> Vec<Row> {
    let mut scenario = Scenario::default();
    scenario
        .boot("", 0)
        .with("machine", first.clone())
        .fail("TCP_REFUSED", "stuck", 6 * SECOND);
    scenario
        .boot("", 20 * SECOND)
        .with("machine", second.clone())
        .pass(&["fetch"]);
    scenario.at(MINUTE)
}

#[test]
fn machines_that_differ_each_have_a_row_and_a_shared_id_is_flagged() {
    for [first, second] in [
        [
            json!({"id": A, "serial": "S1"}),
            json!({"id": A, "serial": "S2"}),
        ],
        [
            json!({"id": A, "uuid": "u1", "serial": "S1"}),
            json!({"id": A, "uuid": "u2", "serial": "S1"}),
        ],
        [
            json!({"id": A, "hostname": "w-1"}),
            json!({"id": A, "hostname": "w-2"}),
        ],
        [
            json!({"id": BMC, "macs": [BMC, A]}),
            json!({"id": BMC, "macs": [BMC, B]}),
        ],
        [
            json!({"id": A, "macs": [A, BMC]}),
            json!({"id": B, "macs": [B, BMC]}),
        ],
        [
            json!({"id": A, "macs": [A, C]}),
            json!({"id": B, "macs": [B, C]}),
        ],
        [
            json!({"id": A, "macs": ["0a:58:0a:80:00:01"]}),
            json!({"id": B, "macs": ["0a:58:0a:80:00:01"]}),
        ],
        [
            json!({"id": A, "serial": "0000000"}),
            json!({"id": B, "serial": "0000000"}),
        ],
        [
            json!({"id": A, "serial": "CHASSIS", "hostname": "w-1"}),
            json!({"id": B, "serial": "CHASSIS", "hostname": "w-2"}),
        ],
        [
            json!({"id": A, "hostname": "w-1"}),
            json!({"id": B, "hostname": "w-1"}),
        ],
    ] {
        let rows = stuck_then_done(&first, &second);
        let states: Vec<_> = rows.iter().map(|row| row.state).collect();
        assert_eq!(states, [State::Stuck, State::Ok], "{first}");
        assert_ne!(rows[0].key, rows[1].key);
        let is_shared = first["id"] == second["id"];
        assert!(
            rows.iter()
                .all(|row| (row.flags == ["shared-id"]) == is_shared),
            "{first}"
        );
    }
}

#[test]
fn one_machine_has_one_row_whatever_it_calls_itself() {
    for [first, second] in [
        [
            json!({"id": B, "macs": [B]}),
            json!({"id": A, "macs": [A, B]}),
        ],
        [
            json!({"id": B, "serial": "S1"}),
            json!({"id": A, "serial": "S1"}),
        ],
        [
            json!({"id": B, "uuid": "u1"}),
            json!({"id": A, "uuid": "U1"}),
        ],
        [json!({"id": "u1"}), json!({"id": A, "uuid": "u1"})],
        [
            json!({"id": BMC, "macs": [BMC, A]}),
            json!({"id": A, "macs": [A]}),
        ],
        [
            json!({"id": A, "hostname": "w-1"}),
            json!({"id": A, "hostname": "W-1.demo.test"}),
        ],
        [
            json!({"id": A, "serial": "S1", "hostname": "old"}),
            json!({"id": A, "serial": "S1", "hostname": "new"}),
        ],
        [
            json!({"id": A, "macs": [A, "06:00:00:00:00:01"]}),
            json!({"id": A, "macs": [A, "06:00:00:00:00:02"]}),
        ],
    ] {
        let rows = stuck_then_done(&first, &second);
        assert!(
            matches!(&rows[..], [row] if row.state == State::Ok && row.flags.is_empty()),
            "{first}"
        );
    }
}

#[test]
fn clones_that_get_their_names_late_come_apart_and_are_no_loop() {
    let mut scenario = Scenario::default();
    for n in 0..3 {
        let mut boot = scenario.boot(A, n * SECOND);
        boot.start("fetch").now += 10 * SECOND;
        boot.with("machine", json!({"id": A, "hostname": format!("w-{n}")}))
            .fail("TCP_REFUSED", "stuck", HOUR);
    }
    let rows = scenario.at(5 * MINUTE);
    assert_eq!(rows.len(), 3);
    assert!(
        rows.iter()
            .all(|row| row.flags == ["shared-id"] && row.cause == "TCP_REFUSED")
    );
}

#[test]
fn nodes_with_only_their_chassis_serial_come_apart_once_both_are_heard_at_once() {
    let mut scenario = Scenario::default();
    scenario
        .boot("", 0)
        .with("machine", json!({"id": A, "serial": "S1"}))
        .fail("TCP_REFUSED", "stuck", HOUR);
    scenario
        .boot("", MINUTE)
        .with("machine", json!({"id": B, "serial": "S1"}))
        .pass(&["fetch"]);
    let rows = scenario.at(3 * MINUTE);
    assert_eq!(
        rows.iter().map(|row| row.state).collect::<Vec<_>>(),
        [State::Stuck, State::Ok]
    );
}

#[test]
fn an_install_may_rename_a_machine_that_has_no_serial() {
    let mut scenario = Scenario::default();
    let named = |name| json!({"id": A, "hostname": name});
    scenario
        .boot("", 0)
        .with("machine", named("installer"))
        .with("live", json!(true))
        .pass(&["fetch", "files"]);
    scenario
        .boot("", 5 * MINUTE)
        .with("machine", named("dhcp-7"))
        .pass(&["fetch"])
        .start("kargs");
    let mut boot = scenario.boot("", 10 * MINUTE);
    boot.with("machine", named("dhcp-7"))
        .pass(&["fetch", "files"])
        .with("machine", named("w-1"))
        .start("firstboot");
    scenario
        .boot("", 15 * MINUTE)
        .with("machine", named("w-1"))
        .pass(&["firstboot"]);
    assert!(
        matches!(&scenario.at(HOUR)[..], [row] if row.state == State::Unconfirmed && row.flags.is_empty())
    );
}

#[test]
fn a_boot_that_has_both_nics_joins_the_rows_of_each() {
    let mut scenario = Scenario::default();
    scenario.boot(A, 0).pass(&["fetch"]);
    scenario.boot(B, 5 * MINUTE).pass(&["fetch"]);
    scenario
        .boot("", 10 * MINUTE)
        .with("machine", json!({"id": A, "macs": [A, B]}))
        .pass(&["fetch"]);
    assert_eq!([9 * MINUTE, HOUR].map(|now| scenario.at(now).len()), [2, 1]);
}
