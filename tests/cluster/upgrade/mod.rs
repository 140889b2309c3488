//! Running Allocations live through an upgrade and a rollback. `hack/soak-upgrade` builds the released version, and
//! runs this on a cluster that has no chart yet.

mod epochs;
mod fleet;
mod release;

use self::fleet::Fleet;
use self::release::Version;
use crate::harness::Alone;

#[test]
#[ignore = "slow; make soak runs it"]
fn allocations_live_through_an_upgrade_a_rollback_and_another_upgrade() {
    let test = Alone::start();
    release::install(Version::Released);
    let mut fleet = Fleet::watching(&test);
    fleet.grow(Version::Released);
    fleet.assert_at_rest();

    let steps: [(&str, fn(), Version); 3] = [
        ("upgrade", || release::install(Version::Current), Version::Current),
        ("rollback", release::roll_back, Version::Released),
        ("second upgrade", || release::install(Version::Current), Version::Current),
    ];
    for (name, change, version) in steps {
        eprintln!("--- {name}");
        change();
        release::wait_until_only(&test, version);
        fleet.assert_at_rest();
        fleet.steer();
        fleet.fail_over(version);
        fleet.grow(version);
        fleet.assert_at_rest();
    }
    fleet.add_probes();
    fleet.finish();
}
