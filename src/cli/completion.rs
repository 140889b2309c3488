//! `completion`. kubectl runs `kubectl_complete-alloc` with the words so far, the last perhaps empty, and reads a
//! candidate from each line and then a directive.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory, Parser};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::allocation::Allocation;
use super::args;
use super::cluster::{Cluster, Kind};
use super::command_line::CommandLine;
use super::connection::Connection;
use super::cron::Cron;
use super::output;
use super::set::Set;
use super::target::Target;
use super::tasks::{declared, template_tasks};
use crate::base::is_unsafe_to_show;

pub const SCRIPT: &str = "#!/bin/sh\nexec kubectl alloc __complete \"$@\"\n";
const OFFER_FILES: &str = ":0\n";
const OFFER_NO_FILES: &str = ":4\n";
/// The longest that a look-up may take. The user's shell is frozen meanwhile.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(5);

/// What could come next.
#[derive(Debug, PartialEq)]
enum Candidates {
    /// Fixed words, each with its description.
    Words(Vec<(String, String)>),
    Files,
    Allocations,
    /// Allocations, and sets and schedules with their kind.
    Targets {
        except: Vec<Target>,
    },
    /// Sets, each after the kind that has been typed, if one has.
    Sets {
        kind: String,
    },
    /// Schedules, likewise.
    Crons {
        kind: String,
    },
    TasksOf(Target),
    Namespaces,
    Contexts,
    Clusters,
    Users,
}

/// What the words so far ask for.
#[derive(Debug, PartialEq)]
struct Query {
    candidates: Candidates,
    prefix: String,
    /// The connection flags among the words.
    flags: Vec<String>,
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    connection: Connection,
}

/// The words to complete, if the program was run as `kubectl-alloc __complete` or through a link of the other name.
pub fn request(arguments: impl Iterator<Item = OsString>) -> Option<Vec<String>> {
    let words: Vec<_> = arguments.map(|word| word.to_string_lossy().into_owned()).collect();
    match &words[..] {
        [program, rest @ ..] if Path::new(program).ends_with("kubectl_complete-alloc") => Some(rest.into()),
        [_, verb, rest @ ..] if verb == "__complete" => Some(rest.into()),
        _ => None,
    }
}

pub async fn run(words: &[String]) -> Result<()> {
    let Query { candidates, prefix, flags } = query(words);
    let mut lines = match candidates {
        Candidates::Files => return output::print(OFFER_FILES),
        Candidates::Words(words) => words.iter().map(|(word, about)| format!("{word}\t{about}")).collect(),
        // A half-typed command is no place for an error.
        _ => tokio::time::timeout(LOOK_UP_TIMEOUT, look_up(candidates, flags))
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default(),
    };
    lines.retain(|line| {
        line.starts_with(&prefix) && !line.contains(|letter| is_unsafe_to_show(letter) && letter != '\t')
    });
    output::print(lines.iter().map(|line| format!("{}\n", line.trim_end())).collect::<String>() + OFFER_NO_FILES)
}

async fn look_up(candidates: Candidates, flags: Vec<String>) -> Result<Vec<String>> {
    let connection = Flags::try_parse_from([String::new()].into_iter().chain(flags))?.connection;
    let everything = ListParams::default();
    Ok(match candidates {
        Candidates::Contexts => connection.read_kubeconfig()?.contexts.into_iter().map(|named| named.name).collect(),
        Candidates::Clusters => connection.read_kubeconfig()?.clusters.into_iter().map(|named| named.name).collect(),
        Candidates::Users => connection.read_kubeconfig()?.auth_infos.into_iter().map(|named| named.name).collect(),
        Candidates::Namespaces => {
            let api = Api::<Namespace>::all(connection.open().await?.client);
            api.list_metadata(&everything).await?.iter().map(ResourceExt::name_any).collect()
        }
        Candidates::Allocations => names_of::<Allocation>(&connection.open().await?).await.collect(),
        Candidates::Sets { kind } => {
            names_of::<Set>(&connection.open().await?).await.map(|name| format!("{kind}{name}")).collect()
        }
        Candidates::Crons { kind } => {
            names_of::<Cron>(&connection.open().await?).await.map(|name| format!("{kind}{name}")).collect()
        }
        Candidates::Targets { except } => {
            let cluster = connection.open().await?;
            let (allocations, sets, crons) =
                tokio::join!(names_of::<Allocation>(&cluster), names_of::<Set>(&cluster), names_of::<Cron>(&cluster));
            let targets =
                allocations.map(Target::Allocation).chain(sets.map(Target::Set)).chain(crons.map(Target::Cron));
            targets.filter(|target| !except.contains(target)).map(|target| target.to_string()).collect()
        }
        Candidates::TasksOf(Target::Set(name)) => {
            let set: Set = connection.open().await?.get(&name).await?;
            template_tasks(&set.spec).filter_map(|task| args::name(task).ok()).collect()
        }
        Candidates::TasksOf(Target::Cron(name)) => {
            let cron: Cron = connection.open().await?.get(&name).await?;
            template_tasks(&cron.spec).filter_map(|task| args::name(task).ok()).collect()
        }
        Candidates::TasksOf(Target::Allocation(name)) => {
            let allocation = connection.open().await?.get(&name).await?;
            declared(&allocation).filter_map(|(task, _)| args::name(task).ok()).collect()
        }
        Candidates::Words(_) | Candidates::Files => Vec::new(),
    })
}

/// The names of one kind. There are none if the cluster lacks the kind or the user the right, which hides no other.
async fn names_of<K: Kind>(cluster: &Cluster) -> impl Iterator<Item = String> + use<K> {
    let found = cluster.api::<K>().list_metadata(&ListParams::default()).await;
    found.into_iter().flatten().map(|object| object.name_any())
}

/// Reads the words against the command line's own definition, so that the two cannot drift apart.
fn query(words: &[String]) -> Query {
    let mut root = CommandLine::command();
    root.build();
    let (last, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let (mut command, mut names, mut flags, mut awaited) = (&root, Vec::new(), Vec::new(), None);
    for word in before {
        let given = match (awaited.take(), flag(command, word)) {
            (Some(arg), _) => Some((arg, word.as_str())),
            (None, Some((arg, Some(value)))) => Some((arg, value)),
            (None, Some((arg, None))) => {
                awaited = Some(arg).filter(|arg| arg.get_num_args().is_some_and(|count| count.min_values() > 0));
                (arg.get_id() == "insecure_skip_tls_verify").then_some((arg, "true"))
            }
            (None, None) => {
                match command.find_subcommand(word) {
                    Some(verb) => command = verb,
                    None => names.extend(args::target(word)),
                }
                None
            }
        };
        let given = given.filter(|(arg, _)| arg.get_help_heading() == Some("Connection"));
        flags.extend(given.and_then(|(arg, value)| Some(format!("--{}={value}", arg.get_long()?))));
    }
    let inline = flag(command, last).filter(|_| last.contains('=')).and_then(|(arg, value)| Some((arg, value?)));
    let (candidates, prefix) = match awaited.map(|arg| (arg, last)).or(inline) {
        Some((arg, prefix)) => (values_of(arg, names.first()), prefix),
        None => (next_word(command, last, names), last),
    };
    Query { candidates, prefix: prefix.into(), flags }
}

/// The flag that `word` is, and any value that is joined to it.
fn flag<'a>(command: &'a Command, word: &'a str) -> Option<(&'a Arg, Option<&'a str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (long, value) = long.split_once('=').map_or((long, None), |(long, value)| (long, Some(value)));
        return Some((command.get_arguments().find(|arg| arg.get_long() == Some(long))?, value));
    }
    let mut letters = word.strip_prefix('-')?.chars();
    let short = letters.next()?;
    let value = Some(letters.as_str()).filter(|rest| !rest.is_empty()).map(|rest| rest.trim_start_matches('='));
    Some((command.get_arguments().find(|arg| arg.get_short() == Some(short))?, value))
}

fn values_of(arg: &Arg, target: Option<&Target>) -> Candidates {
    match (arg.get_id().as_str(), target) {
        ("namespace", _) => Candidates::Namespaces,
        ("context", _) => Candidates::Contexts,
        ("cluster", _) => Candidates::Clusters,
        ("user", _) => Candidates::Users,
        ("task", Some(target)) => Candidates::TasksOf(target.clone()),
        _ if arg.get_value_names().is_some_and(|names| names.iter().any(|name| name == "FILE")) => Candidates::Files,
        _ => Candidates::Words(
            arg.get_possible_values().iter().map(|value| (value.get_name().into(), String::new())).collect(),
        ),
    }
}

fn next_word(command: &Command, prefix: &str, names: Vec<Target>) -> Candidates {
    let about = |text: Option<&clap::builder::StyledStr>| text.map(ToString::to_string).unwrap_or_default();
    let has_room = |arg: &&Arg| arg.get_num_args().is_some_and(|count| names.len() < count.max_values());
    if prefix.starts_with('-') {
        let flags =
            command.get_arguments().filter_map(|arg| Some((format!("--{}", arg.get_long()?), about(arg.get_help()))));
        Candidates::Words(flags.collect())
    } else if let Some(positional) = command.get_positionals().next().filter(has_room) {
        let kind = prefix.rfind('/').map_or("", |slash| &prefix[..=slash]).into();
        match positional.get_id().as_str() {
            "target" | "targets" => Candidates::Targets { except: names },
            "set" => Candidates::Sets { kind },
            "cron" => Candidates::Crons { kind },
            _ => Candidates::Allocations,
        }
    } else {
        Candidates::Words(
            command.get_subcommands().map(|verb| (verb.get_name().into(), about(verb.get_about()))).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Query {
        query(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    fn words(line: &str) -> Vec<String> {
        let Query { candidates: Candidates::Words(words), prefix, .. } = read(line) else { panic!("{line}") };
        words.into_iter().map(|(word, _)| word).filter(|word| word.starts_with(&prefix)).collect()
    }

    #[test]
    fn verbs_flags_and_their_values_come_from_the_command_line() {
        assert_eq!(words("st"), ["status", "stop", "start"]);
        assert_eq!(words("restart shop --n"), ["--new-pod", "--namespace"]);
        assert_eq!(words("wait shop --for "), ["ready", "complete", "stopped", "deleted"]);
        assert_eq!(words("status -o=y"), ["yaml"]);
        assert_eq!(read("validate -f ").candidates, Candidates::Files);
    }

    #[test]
    fn names_are_offered_while_the_verb_takes_more() {
        assert_eq!(read("logs -f ").candidates, Candidates::Targets { except: vec![] });
        assert_eq!(
            read("wait --timeout 5m a ").candidates,
            Candidates::Targets { except: vec![Target::Allocation("a".into())] }
        );
        assert_eq!(read("stop ").candidates, Candidates::Allocations);
        assert_eq!(words("status shop "), [""; 0]);
    }

    #[test]
    fn rollout_has_verbs_of_its_own_which_take_one_set() {
        assert_eq!(words("rollout p"), ["promote", "pause"]);
        assert_eq!(words("rollout undo shop --to"), ["--to-revision", "--token"]);
        assert_eq!(words("rollout status shop --watch=f"), ["false"]);
        assert_eq!(read("rollout status -w ").candidates, Candidates::Sets { kind: String::new() });
        assert_eq!(read("rollout undo allocset/s").candidates, Candidates::Sets { kind: "allocset/".into() });
        assert_eq!(words("rollout abort shop "), [""; 0]);
        assert_eq!(read("logs allocset/shop --task ").candidates, Candidates::TasksOf(Target::Set("shop".into())));
    }

    #[test]
    fn a_look_up_uses_the_connection_flags_typed_so_far() {
        let query = read("--context=two logs -nprod shop --as dev --tail 5 --task=w");
        assert_eq!(
            (query.candidates, query.prefix.as_str()),
            (Candidates::TasksOf(Target::Allocation("shop".into())), "w")
        );
        assert_eq!(query.flags, ["--context=two", "--namespace=prod", "--as=dev"]);
    }
}
