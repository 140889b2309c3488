//! kubectl's connection flags, laid over the kubeconfig as kubectl lays them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use http::header::{AUTHORIZATION, HeaderValue, USER_AGENT};
use kube::client::{Body, ClientBuilder};
use kube::config::{AuthInfo, Context, KubeConfigOptions, Kubeconfig, NamedCluster, NamedContext};
use kube::{Client, Config};
use parking_lot::Mutex;
use tower::util::MapRequestLayer;

use super::cluster::Cluster;
use super::{args, oidc};
use crate::base::Millis;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = args::name)]
    pub namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user", hide_short_help = true)]
    as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID", requires = "as_user", hide_short_help = true)]
    as_uid: Option<String>,
    /// The certificate of the server's authority
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// How long to wait for each answer; 0 means for ever [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = args::duration, hide_short_help = true)]
    request_timeout: Option<Millis>,
}

impl Connection {
    pub async fn open(&self) -> Result<Cluster> {
        let mut config = match self.choose(self.read_kubeconfig()?)? {
            Some(chosen) => Config::from_custom_kubeconfig(chosen, &KubeConfigOptions::default()).await?,
            None => Config::incluster().ok().context("no cluster is configured; set KUBECONFIG or use --kubeconfig")?,
        };
        self.override_user(&mut config.auth_info);
        let agent = concat!("kubectl-alloc/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
        Ok(Cluster {
            namespace: self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            request_timeout: self.request_timeout.unwrap_or(Millis::seconds(30)),
            client: self.client(config).context("cannot use the kubeconfig's credentials")?,
        })
    }

    fn client(&self, mut config: Config) -> Result<Client> {
        let flags = self.clone();
        let reread = Box::new(move || flags.chosen_user());
        let Some(tokens) = oidc::Tokens::take(&mut config.auth_info, self.kubectl_flags(), reread) else {
            return Ok(Client::try_from(config)?);
        };
        let tokens = Arc::new(Mutex::new(tokens));
        let authorize = MapRequestLayer::new(move |mut request: http::Request<Body>| {
            request.headers_mut().extend(tokens.lock().header().map(|header| (AUTHORIZATION, header)));
            request
        });
        Ok(ClientBuilder::try_from(config)?.with_layer(&authorize).build())
    }

    /// The user as the kubeconfig has it now.
    fn chosen_user(&self) -> Option<AuthInfo> {
        let chosen = self.choose(self.read_kubeconfig().ok()?).ok()??;
        let name = chosen.contexts.into_iter().next()?.context?.user?;
        chosen.auth_infos.into_iter().find(|named| named.name == name)?.auth_info
    }

    /// The same flags for kubectl itself, but for the namespace and the time limit, which would cut a session short.
    pub fn kubectl_flags(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref().map(|file| file.display().to_string());
        let skip_verify = self.insecure_skip_tls_verify.map(|skip| skip.to_string());
        let flags = [
            ("context", &self.context),
            ("kubeconfig", &kubeconfig),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("server", &self.server),
            ("token", &self.token),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
            ("certificate-authority", &self.certificate_authority),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("tls-server-name", &self.tls_server_name),
            ("insecure-skip-tls-verify", &skip_verify),
        ];
        let given = flags.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let groups = self.as_group.iter().map(|group| ("as-group", group));
        given.chain(groups).map(|(name, value)| format!("--{name}={value}")).collect()
    }

    /// Reads and merges the kubeconfig files. As in kubectl, only one that the flag names has to exist.
    pub fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        let mut files: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        files.retain(|file| file.exists());
        let files = self.kubeconfig.clone().map_or(files, |file| vec![file]);
        files.iter().try_fold(Kubeconfig::default(), |merged, file| {
            // A parser's error quotes the lines around it, and those may hold a credential.
            match Kubeconfig::read_from(file).and_then(|next| merged.merge(next)) {
                Ok(merged) => Ok(merged),
                Err(kube::config::KubeconfigError::ReadConfig(error, _)) => {
                    bail!("cannot read the kubeconfig {}: {error}", file.display())
                }
                Err(_) => bail!("{} is not a valid kubeconfig; `kubectl config view` says why", file.display()),
            }
        })
    }

    /// A kubeconfig whose current context is what the flags ask for. None if nothing names a cluster.
    fn choose(&self, mut all: Kubeconfig) -> Result<Option<Kubeconfig>> {
        let missing = |what: &str, name: &str| format!("the kubeconfig has no {what} named {name}");
        let mut context = match self.context.as_ref().or(all.current_context.as_ref()).filter(|name| !name.is_empty()) {
            Some(name) => {
                let found = all.contexts.iter().find(|named| named.name == *name);
                found.and_then(|named| named.context.clone()).with_context(|| missing("context", name))?
            }
            None if self.server.is_none() && self.cluster.is_none() => return Ok(None),
            None => Context::default(),
        };
        if let Some(user) = &self.user {
            all.auth_infos.iter().find(|named| named.name == *user).with_context(|| missing("user", user))?;
            context.user = Some(user.clone());
        }
        context.cluster = self.cluster.clone().unwrap_or(context.cluster);
        let mut cluster = match all.clusters.iter().find(|named| named.name == context.cluster) {
            Some(found) => found.cluster.clone().unwrap_or_default(),
            None if self.server.is_some() && self.cluster.is_none() => Default::default(),
            None => bail!(missing("cluster", &context.cluster)),
        };
        let with_scheme = |url: &String| if url.contains("://") { url.clone() } else { format!("https://{url}") };
        cluster.server = self.server.as_ref().map(with_scheme).or(cluster.server);
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name);
        if self.certificate_authority.is_some() {
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            (cluster.certificate_authority_data, cluster.insecure_skip_tls_verify) = (None, None);
        }
        cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);

        all.clusters =
            vec![NamedCluster { name: context.cluster.clone(), cluster: Some(cluster), ..Default::default() }];
        all.contexts = vec![NamedContext { name: "chosen".into(), context: Some(context), ..Default::default() }];
        all.current_context = Some("chosen".into());
        Ok(Some(all))
    }

    fn override_user(&self, user: &mut AuthInfo) {
        if let Some(token) = &self.token {
            user.token = Some(token.clone().into());
            (user.token_file, user.exec, user.auth_provider, user.username) = (None, None, None, None);
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) = (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        if self.as_user.is_some() {
            (user.impersonate, user.impersonate_uid) = (self.as_user.clone(), self.as_uid.clone());
            user.impersonate_groups = Some(self.as_group.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KUBECONFIG: &str = "
current-context: one
clusters:
  - {name: first, cluster: {server: 'https://127.0.0.1:1', certificate-authority-data: AAAA}}
  - {name: second, cluster: {server: 'https://127.0.0.1:2'}}
users: [{name: dev, user: {}}, {name: ops, user: {}}]
contexts:
  - {name: one, context: {cluster: first, user: dev}}
  - {name: two, context: {cluster: second, user: ops, namespace: shop}}
";

    fn choose(flags: Connection) -> Result<(kube::config::Cluster, Context)> {
        let mut chosen = flags.choose(Kubeconfig::from_yaml(KUBECONFIG)?)?.unwrap();
        Ok((chosen.clusters.remove(0).cluster.unwrap(), chosen.contexts.remove(0).context.unwrap()))
    }

    #[test]
    fn a_context_brings_its_cluster_and_namespace_and_a_flag_overrides_its_user() {
        let flags = Connection { context: Some("two".into()), user: Some("dev".into()), ..Default::default() };
        let (cluster, context) = choose(flags).unwrap();
        assert_eq!(cluster.server.as_deref(), Some("https://127.0.0.1:2"));
        assert_eq!((context.user.as_deref(), context.namespace.as_deref()), (Some("dev"), Some("shop")));
    }

    #[test]
    fn an_authority_given_as_a_flag_replaces_the_embedded_one() {
        let (cluster, _) =
            choose(Connection { certificate_authority: Some("ca.crt".into()), ..Default::default() }).unwrap();
        assert_eq!(
            (cluster.certificate_authority.as_deref(), cluster.certificate_authority_data),
            (Some("ca.crt"), None)
        );
    }

    #[test]
    fn a_misspelt_name_is_an_error_and_never_falls_back_to_another() {
        let typo = || Some("typo".to_owned());
        for (what, flags) in [
            ("context", Connection { context: typo(), ..Default::default() }),
            ("cluster", Connection { cluster: typo(), ..Default::default() }),
            ("user", Connection { user: typo(), ..Default::default() }),
        ] {
            assert_eq!(choose(flags).unwrap_err().to_string(), format!("the kubeconfig has no {what} named typo"));
        }
    }

    #[test]
    fn every_flag_that_chooses_a_cluster_or_a_user_is_passed_on_to_kubectl() {
        use clap::{Args, FromArgMatches};
        let command = Connection::augment_args(clap::Command::new("test"));
        let longs = command.get_arguments().filter_map(clap::Arg::get_long);
        let longs = longs.filter(|long| !["namespace", "request-timeout"].contains(long));
        let mut given: Vec<_> = longs.map(|long| format!("--{long}=true")).collect();
        let matches = command.get_matches_from([String::new()].iter().chain(&given));
        let mut passed = Connection::from_arg_matches(&matches).unwrap().kubectl_flags();
        given.sort();
        passed.sort();
        assert_eq!(passed, given);
    }

    #[test]
    fn a_server_needs_no_kubeconfig() {
        let flags = Connection { server: Some("127.0.0.1:3".into()), ..Default::default() };
        let chosen = flags.choose(Kubeconfig::default()).unwrap().unwrap();
        assert_eq!(chosen.clusters[0].cluster.as_ref().unwrap().server.as_deref(), Some("https://127.0.0.1:3"));
        assert!(Connection::default().choose(Kubeconfig::default()).unwrap().is_none());
    }
}
