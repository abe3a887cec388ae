//! The stand-in as a command, for the demo and the benchmarks.

use std::error::Error;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, thread};

use mcs_standin::pki::{Identity, Template};
use mcs_standin::{Mcs, Release, Request, Response, Script, Server, Tls, TlsVersion, pointer};

const USAGE: &str = "\
Usage: mcs-standin pki --dir DIR --name NAME... --url URL [--spec 3.2.0]
         Writes ca.pem, server.pem, server.key and pointer.ign as the installer would.
       mcs-standin serve --listen ADDR [SERVER OPTIONS] [--release 4.N] [--role bootstrap]
                   [--pool NAME=FILE]... [--rendering NAME=FILE]...
         Serves /config/NAME and prints a line for each request. A pool's FILE is
         sent as it is; a rendering is relabelled with the negotiated spec.
       mcs-standin reports --listen ADDR [SERVER OPTIONS]
         Answers 202 and prints each body that it accepts as a line.

Server options:
  --pki DIR        speak TLS, with the certificate from `pki`
  --tls 1.2|1.3    and only this version
  --script STEPS   such as 'absent@5s status=500@3 serve'
Servers print 'listening ADDR' on standard error. Each line on standard input is
a new script.

A step is BEHAVIOUR, BEHAVIOUR@COUNT or BEHAVIOUR@TIME. The behaviours:
  before TLS   absent close-early reset-early stall-early raw-early=FILE
  no config    stall status=N redirect=URL raw=FILE
  the config   serve delay=TIME chunked=BYTES close-delimited trickle=BYTES/TIME
               cut-after=BYTES stall-after=BYTES";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let result = match arguments.split_first() {
        Some((command, rest)) if command == "pki" => write_pki(rest),
        Some((command, rest)) if command == "serve" => serve_configs(rest),
        Some((command, rest)) if command == "reports" => receive_reports(rest),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    result.map_or_else(
        |error| {
            eprintln!("mcs-standin: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn write_pki(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments, &["--dir", "--name", "--url", "--spec"])?;
    let (directory, url) = (
        Path::new(options.required("--dir")?),
        options.required("--url")?,
    );
    options.required("--name")?;
    let names: Vec<_> = options.all("--name").collect();
    let authority = Template::installer_authority().self_signed();
    let identity = authority.issue(Template::installer_server(&names));
    let pointer = pointer(options.last("--spec").unwrap_or("3.2.0"), url, &authority);
    fs::create_dir_all(directory)?;
    fs::write(directory.join("ca.pem"), authority.pem())?;
    fs::write(directory.join("server.pem"), identity.chain_pem)?;
    fs::write(directory.join("server.key"), identity.key_pem)?;
    Ok(fs::write(directory.join("pointer.ign"), pointer)?)
}

const SERVER_OPTIONS: [&str; 4] = ["--listen", "--pki", "--tls", "--script"];

fn serve_configs(arguments: &[String]) -> Result<()> {
    let known = [
        SERVER_OPTIONS,
        ["--release", "--role", "--pool", "--rendering"],
    ]
    .concat();
    let options = Options::parse(arguments, &known)?;
    let release = options
        .last("--release")
        .map_or(Ok(Release::LATEST), str::parse)?;
    let mcs = match options.last("--role") {
        None => Mcs::new(release),
        Some("bootstrap") => Mcs::bootstrap(release),
        Some(role) => return Err(format!("unknown role '{role}'").into()),
    };
    for pool in options.all("--rendering") {
        named_file(pool).map(|(name, config)| mcs.add_rendering(name, config))?;
    }
    for pool in options.all("--pool") {
        named_file(pool).map(|(name, config)| mcs.set_pool(name, config))?;
    }
    run(&options, mcs.handler(), |request| {
        let status = request
            .status
            .map_or("-".to_owned(), |status| status.to_string());
        let agent = request.header("User-Agent").unwrap_or("-");
        Some(format!(
            "{} {} {} {status} {agent}",
            request.peer,
            request.method,
            request.path()
        ))
    })
}

fn receive_reports(arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments, &SERVER_OPTIONS)?;
    let accepted = |request: &Request| {
        let body = String::from_utf8_lossy(&request.body);
        (request.status == Some(202)).then(|| body.trim_end().to_owned())
    };
    run(&options, |_| Response::status(202), accepted)
}

fn run(
    options: &Options,
    handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    log_line: fn(&Request) -> Option<String>,
) -> Result<()> {
    let address: SocketAddr = options.required("--listen")?.parse()?;
    let script: Script = options.last("--script").unwrap_or_default().parse()?;
    let server = Server::start(address, tls(options)?, script, handler)
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    let server = &*Box::leak(Box::new(server));
    eprintln!("listening {}", server.address());
    thread::spawn(|| play_standard_input(server));
    for next in 0.. {
        let request = server.wait_for(Duration::MAX, |requests| requests.get(next).cloned());
        if let Some(line) = request.as_ref().and_then(log_line) {
            writeln!(io::stdout(), "{line}")?;
        }
    }
    Ok(())
}

fn play_standard_input(server: &Server) {
    for line in io::stdin().lines().map_while(io::Result::ok) {
        match line.parse::<Script>() {
            Ok(script) => server.play(script),
            Err(error) => eprintln!("mcs-standin: {error}"),
        }
    }
}

fn tls(options: &Options) -> Result<Option<Tls>> {
    let Some(directory) = options.last("--pki") else {
        return Ok(None);
    };
    let text =
        |name| -> Result<_> { Ok(String::from_utf8(read(&format!("{directory}/{name}"))?)?) };
    let identity = Identity {
        chain_pem: text("server.pem")?,
        key_pem: text("server.key")?,
    };
    Ok(Some(match options.last("--tls") {
        None => Tls::new(&identity)?,
        Some("1.2") => Tls::with_versions(&identity, &[TlsVersion::V1_2])?,
        Some("1.3") => Tls::with_versions(&identity, &[TlsVersion::V1_3])?,
        Some(version) => return Err(format!("unknown TLS version '{version}'").into()),
    }))
}

fn named_file(option: &str) -> Result<(&str, Vec<u8>)> {
    let (name, path) = option
        .split_once('=')
        .ok_or(format!("'{option}' is not NAME=FILE"))?;
    Ok((name, read(path)?))
}

fn read(path: &str) -> Result<Vec<u8>> {
    Ok(fs::read(path).map_err(|error| format!("{path}: {error}"))?)
}

struct Options<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Options<'a> {
    fn parse(arguments: &'a [String], known: &[&str]) -> Result<Self> {
        let pairs = arguments.chunks(2).map(|pair| match pair {
            [name, ..] if !known.contains(&name.as_str()) => Err(format!("unknown option {name}")),
            [name, value] => Ok((name.as_str(), value.as_str())),
            _ => Err(format!("{} needs a value", pair[0])),
        });
        Ok(Self(pairs.collect::<std::result::Result<_, _>>()?))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| *value)
    }

    fn last(&self, name: &str) -> Option<&'a str> {
        self.all(name).last()
    }

    fn required(&self, name: &str) -> Result<&'a str> {
        Ok(self.last(name).ok_or(format!("{name} is required"))?)
    }
}
