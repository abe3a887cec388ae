//! Real servers, balancers and proxies.

use std::process::Command;

use kit::encode::{gzip, sha512};
use kit::pki::{Authority, Template};
use kit::{API_NAME, Process, Sandbox, json, mcs_reply, pointer};

use crate::configs::{assert_delivered, leaf, pointer_to, trusting};

const WEB: &str = "192.0.2.10";

fn reply() -> Vec<u8> {
    mcs_reply("master-3.3.0.ign")
}

#[test]
fn nginx_is_reached_with_every_suite_and_group_of_openshifts_profiles() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let ecdsa = authority.server(&[WEB]);
    let rsa = authority.issue(Template::server(&[WEB]).rsa(2048));
    sandbox.write("www/config", mcs_reply("small-3.3.0.ign"));
    let pointer = pointer("3.2.0", &format!("https://{WEB}/config"), &authority);
    for (identity, version, suite, group) in [
        (
            &rsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-RSA-AES128-GCM-SHA256",
            "X25519",
        ),
        (
            &rsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-RSA-AES256-GCM-SHA384",
            "secp384r1",
        ),
        (
            &rsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-RSA-AES128-GCM-SHA256",
            "prime256v1",
        ),
        (
            &ecdsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256",
            "prime256v1",
        ),
        (
            &ecdsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-ECDSA-AES256-GCM-SHA384",
            "prime256v1",
        ),
        (
            &ecdsa,
            "TLSv1.2",
            "ssl_ciphers ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-ECDSA-AES128-GCM-SHA256",
            "prime256v1",
        ),
        (
            &rsa,
            "TLSv1.3",
            "ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256",
            "prime256v1",
        ),
        (
            &rsa,
            "TLSv1.3",
            "ssl_conf_command Ciphersuites TLS_AES_256_GCM_SHA384",
            "secp384r1",
        ),
        (
            &ecdsa,
            "TLSv1.3",
            "ssl_conf_command Ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256",
            "X25519",
        ),
    ] {
        let directives = format!("ssl_protocols {version}; {suite}; ssl_ecdh_curve {group};");
        let nginx = sandbox.nginx(&format!("{WEB}:443"), Some(identity), &directives);
        let run = sandbox.fetch_pointer(&pointer).once().run().success();
        assert_eq!(run.last()["evidence"]["bytes"], 80119, "{directives}");
        nginx.wait_for_text(&format!("{version} GET /config HTTP/1.1 200"));
    }
}

#[test]
fn nginx_delivers_by_length_in_chunks_or_until_it_closes() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let identity = authority
        .intermediate(Template::authority("issuing"))
        .server(&[WEB]);
    sandbox.write("www/config", reply());
    let reference = json!({
        "source": format!("https://{WEB}/config"),
        "verification": {"hash": sha512(reply())},
    });
    let pointer = pointer_to(reference, trusting(&authority.data_url()));
    // A filter on the body keeps nginx from knowing its length.
    for directives in [
        "ssl_protocols TLSv1.3; gzip on; gzip_types *;",
        "ssl_protocols TLSv1.2; ssi on; ssi_types *;",
        "ssl_protocols TLSv1.3; ssi on; ssi_types *; chunked_transfer_encoding off;",
        "ssl_protocols TLSv1.2 TLSv1.3; ssl_verify_client optional_no_ca; ssl_buffer_size 300;",
    ] {
        let _nginx = sandbox.nginx(&format!("{WEB}:443"), Some(&identity), directives);
        let run = sandbox.fetch_pointer(&pointer).once().run().success();
        assert!(run.codes().is_empty(), "{directives}: {}", run.output);
        assert_delivered(&sandbox, reply());
    }
}

#[test]
fn nginx_gets_the_password_and_headers_that_it_demands() {
    let sandbox = Sandbox::new();
    sandbox.write("www/config", leaf("a", "3.0.0"));
    let users = sandbox.write("users", "core:{PLAIN}CANARY-p@ss\n");
    let directives = format!(
        "auth_basic private; auth_basic_user_file {users};
        if ($http_x_token != CANARY-token) {{ return 403; }}"
    );
    let _nginx = sandbox.nginx(&format!("{WEB}:80"), None, &directives);
    let fetch = |password: &str, token: &str| {
        let source = format!("http://core:{password}@{WEB}/config?CANARY-query");
        let reference =
            json!({"source": source, "httpHeaders": [{"name": "X-Token", "value": token}]});
        sandbox
            .fetch_pointer(pointer_to(reference, json!({})))
            .once()
            .run()
    };
    fetch("CANARY-wrong", "CANARY-token").fails_with("HTTP_DENIED", json!({"status": 401}));
    fetch("CANARY-p%40ss", "CANARY-wrong").fails_with("HTTP_DENIED", json!({"status": 403}));
    fetch("CANARY-p%40ss", "CANARY-token").success();
    assert_delivered(&sandbox, leaf("a", "3.0.0"));
}

#[test]
fn nginx_may_redirect_to_an_mcs_without_costing_the_spec() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    cluster
        .mcs
        .add_rendering("worker", mcs_reply("small-2.2.0.ign"));
    cluster
        .mcs
        .add_rendering("worker", mcs_reply("small-3.3.0.ign"));
    let directives = format!("return 301 {};", cluster.url("worker"));
    let _nginx = sandbox.nginx(&format!("{WEB}:80"), None, &directives);
    let pointer = pointer("3.2.0", &format!("http://{WEB}/"), cluster.authority);
    sandbox
        .fetch_pointer(pointer)
        .args(&["--spec", "3.3.0"])
        .once()
        .run()
        .success();
    assert_delivered(&sandbox, mcs_reply("small-3.3.0.ign"));
}

#[test]
fn a_certificate_from_openssl_req_may_be_its_own_authority() {
    let sandbox = Sandbox::new();
    let words = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=web -addext";
    let mut openssl = Command::new("openssl");
    openssl
        .args(words.split(' '))
        .arg(format!("subjectAltName=IP:{WEB}"));
    Process::start(openssl.current_dir(sandbox.path("")))
        .finish()
        .success();
    let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    let identity = kit::pki::Identity {
        chain_pem: read("cert"),
        key_pem: read("key"),
    };
    let _nginx = sandbox.nginx(&format!("{WEB}:443"), Some(&identity), "");
    sandbox.write("www/config", reply());
    let fetch = || sandbox.fetch(&format!("https://{WEB}/config")).once();
    fetch().run().fails_with("CERT_UNKNOWN_CA", json!({}));
    fetch().args(&["--ca", "cert"]).run().success();
    assert_delivered(&sandbox, reply());
}

#[test]
fn haproxy_closes_early_without_a_backend_and_delivers_with_one() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    sandbox.install("/etc/hosts", format!("{WEB} {API_NAME}\n"));
    let listen = format!("{WEB}:443");
    let pointer = pointer(
        "3.2.0",
        &format!("https://{API_NAME}/config/master"),
        cluster.authority,
    );
    let alone = sandbox.haproxy(&listen, &[]);
    let run = sandbox.fetch_pointer(&pointer).once().run();
    run.fails_with("TLS_CLOSED_EARLY", json!({"peer": listen}));
    drop(alone);

    cluster.server.play(kit::Behaviour::Absent);
    let _haproxy = sandbox.haproxy(&listen, &["127.0.0.1:22623"]);
    let running = sandbox.fetch_pointer(&pointer).start();
    running
        .wait_for_code("TLS_CLOSED_EARLY")
        .expect("TLS_CLOSED_EARLY", "waiting", json!({}));
    cluster.server.play(kit::Behaviour::Serve);
    running.finish().success();
    assert_delivered(&sandbox, reply());
}

#[test]
fn tinyproxy_forwards_and_tunnels_only_with_its_password() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let _proxy = sandbox.tinyproxy("192.0.2.30:3128", "BasicAuth core CANARY-word");
    for identity in [None, Some(authority.server(&[WEB]))] {
        let server = sandbox.server(&format!("{WEB}:0"), identity.as_ref());
        let reference = json!({"source": server.file("/config", reply())});
        let through = |proxy: &str| {
            let mut section = trusting(&authority.data_url());
            section["proxy"] =
                json!({"httpProxy": proxy, "httpsProxy": proxy, "noProxy": ["etcd-0."]});
            sandbox
                .fetch_pointer(pointer_to(reference.clone(), section))
                .once()
                .run()
        };
        let evidence = json!({"proxy": "http://192.0.2.30:3128"});
        through("http://192.0.2.30:3128").fails_with("PROXY_AUTH_REQUIRED", evidence.clone());
        // This proxy answers a wrong password with 401, which without a tunnel could be the server's.
        let code = if identity.is_some() {
            "PROXY_AUTH_REQUIRED"
        } else {
            "HTTP_DENIED"
        };
        through("http://core:CANARY-wrong@192.0.2.30:3128").fails_with(code, evidence);
        through("http://core:CANARY-word@192.0.2.30:3128").success();
        assert_delivered(&sandbox, reply());
        let [request] = &server.requests()[..] else {
            panic!("one request gets through")
        };
        assert_eq!(request.peer.ip().to_string(), "192.0.2.30");
        assert_eq!(request.header("Proxy-Authorization"), None);
    }
}

#[test]
fn a_proxy_may_itself_be_behind_tls() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let _proxy = sandbox.tinyproxy("192.0.2.30:3128", "");
    let identity = authority.server(&["192.0.2.30"]);
    let pem = sandbox.write("proxy.pem", identity.chain_pem + &identity.key_pem);
    let _front = sandbox.haproxy_with(
        "192.0.2.30:443",
        &format!("ssl crt {pem}"),
        &["192.0.2.30:3128"],
    );
    for identity in [None, Some(authority.server(&[WEB]))] {
        let server = sandbox.server(&format!("{WEB}:0"), identity.as_ref());
        let mut section = trusting(&authority.data_url());
        section["proxy"] =
            json!({"httpProxy": "https://192.0.2.30", "httpsProxy": "https://192.0.2.30"});
        let pointer = pointer_to(json!({"source": server.file("/config", reply())}), section);
        sandbox.fetch_pointer(pointer).once().run().success();
        assert_delivered(&sandbox, reply());
        assert_eq!(server.requests()[0].peer.ip().to_string(), "192.0.2.30");
    }
}

#[test]
fn tftpd_serves_a_pointer_and_its_child_over_either_family() {
    for listen in ["192.0.2.10:69", "[2001:db8::10]:69"] {
        let sandbox = Sandbox::new();
        let _tftpd = sandbox.tftpd(listen);
        sandbox.write("tftp/master.gz", gzip(reply()));
        let reference =
            json!({"source": format!("tftp://{listen}/master.gz"), "compression": "gzip"});
        sandbox.write("tftp/pointer.ign", pointer_to(reference, json!({})));
        sandbox
            .fetch(&format!("tftp://{listen}/pointer.ign"))
            .once()
            .run()
            .success();
        assert_delivered(&sandbox, reply());
    }
}

#[test]
fn tftp_block_numbers_wrap_around() {
    let sandbox = Sandbox::new();
    let _tftpd = sandbox.tftpd("192.0.2.10:69");
    let large = leaf("a", "3.0.0") + &" ".repeat(512 << 16);
    sandbox.write("tftp/large.ign", &large);
    let fetch = sandbox
        .fetch("tftp://192.0.2.10/large.ign")
        .args(&["--hash", &sha512(&large)]);
    fetch.patient_for(5 * kit::PATIENCE).once().run().success();
    assert!(sandbox.out().unwrap() == large.as_bytes());
}
