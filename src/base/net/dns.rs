//! Name resolution that is safe in a static binary, and in which one slow name holds up no other.
//!
//! tokio's `lookup_host` is neither: it leaves glibc free to load libraries, and each stuck call takes a pooled thread.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, ToSocketAddrs};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use parking_lot::Mutex;

use super::error::Error;

type Addresses = Result<Vec<IpAddr>, String>;
type Pending = Shared<oneshot::Receiver<Addresses>>;

/// The look-ups under way, by name. One cannot be cancelled, so callers share it: a dead name server costs one thread a
/// name.
static UNDER_WAY: Mutex<BTreeMap<String, Pending>> = Mutex::new(BTreeMap::new());

/// Confines this process to `/etc/hosts` and DNS, which are part of glibc itself.
///
/// Any other source in the machine's `nsswitch.conf` is a shared library, and loading one can crash a static program.
pub fn use_built_in_resolver() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    #[expect(unsafe_code)]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the function is declared so in <nss.h>, and both strings are terminated and static.
        ONCE.call_once(|| _ = unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) });
    }
}

pub async fn resolve(host: &str) -> Result<Vec<IpAddr>, Error> {
    if let Ok(address) = host.parse() {
        return Ok(vec![address]);
    }
    let failed = |detail: String| Error::new(format!("cannot resolve {host}"), detail);
    let pending = join_or_start(host, ask_the_system).map_err(|error| failed(error.to_string()))?;
    pending.await.map_err(|error| failed(error.to_string()))?.map_err(failed)
}

fn ask_the_system(host: &str) -> Addresses {
    use_built_in_resolver();
    let found = (host, 0).to_socket_addrs().map_err(|error| error.to_string())?;
    Ok(found.map(|address| address.ip()).collect())
}

/// Joins the look-up of `host`, or starts one. It gets a thread of its own, since stuck look-ups must neither fill the
/// runtime's blocking pool nor delay its shutdown.
fn join_or_start(host: &str, ask: impl FnOnce(&str) -> Addresses + Send + 'static) -> io::Result<Pending> {
    let mut names = UNDER_WAY.lock();
    if let Some(pending) = names.get(host) {
        return Ok(pending.clone());
    }
    let (sender, receiver) = oneshot::channel();
    let name = host.to_owned();
    std::thread::Builder::new().name("resolve".into()).spawn(move || {
        let answer = ask(&name);
        UNDER_WAY.lock().remove(&name);
        _ = sender.send(answer);
    })?;
    Ok(names.entry(host.to_owned()).or_insert(receiver.shared()).clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::net::LOOPBACK;

    #[tokio::test]
    async fn a_stuck_name_is_asked_once_and_holds_up_no_other() {
        let (release, released) = std::sync::mpsc::channel();
        let first = join_or_start("stuck.test", move |_| released.recv().unwrap()).unwrap();
        let second = join_or_start("stuck.test", |_| Err("asked twice".into())).unwrap();
        drop(first);

        assert!(resolve("localhost").await.unwrap().contains(&LOOPBACK));

        release.send(Ok(vec![LOOPBACK])).unwrap();
        assert_eq!(second.await.unwrap(), Ok(vec![LOOPBACK]));
        let later = join_or_start("stuck.test", |_| Err("asked anew".into())).unwrap();
        assert_eq!(later.await.unwrap(), Err("asked anew".into()));
    }
}
