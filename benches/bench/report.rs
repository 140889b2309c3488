//! From the rows' saved figures to Markdown.

use std::fs;
use std::path::Path;

use crate::figures::{Cost, Figures, Line, Target, median, percentile, short, short_ratio};
use crate::harness::checkout;
use crate::{chart, rows};

pub fn keep(folder: &Path, row: &str, figures: &Figures) {
    fs::write(folder.join(format!("{row}.json")), serde_json::to_vec(figures).unwrap()).unwrap();
    println!("{}", table(&figures.lines));
}

/// Returns whether every target was met.
pub fn print(folder: &Path) -> bool {
    let (figures, missing) = gather(folder);
    println!("{}\n{}", results(&figures, &missing), sums(&figures));
    fs::write(folder.join("performance.svg"), chart::draw(&figures.lines)).unwrap();
    figures.lines.iter().all(Line::is_met)
}

pub fn publish(folder: &Path) {
    let (figures, missing) = gather(folder);
    let page = checkout().join("docs/performance.md");
    let shown = format!("![Cadenza beside its peers](performance.svg)\n\n{}", results(&figures, &missing));
    let text = fill(&fs::read_to_string(&page).unwrap(), "figures", &shown);
    fs::write(&page, fill(&text, "sums", &sums(&figures))).unwrap();
    fs::write(page.with_extension("svg"), chart::draw(&figures.lines)).unwrap();
}

/// Also names the rows that have no figures.
fn gather(folder: &Path) -> (Figures, Vec<&'static str>) {
    let (mut all, mut missing) = (Figures::default(), Vec::new());
    for row in rows::ALL {
        let Ok(saved) = fs::read(folder.join(format!("{}.json", row.name))) else {
            missing.push(row.name);
            continue;
        };
        let figures: Figures = serde_json::from_slice(&saved).unwrap();
        all.lines.extend(figures.lines);
        all.costs.extend(figures.costs);
    }
    (all, missing)
}

fn fill(page: &str, place: &str, content: &str) -> String {
    let (begin, end) = (format!("<!-- begin {place}: written by make bench -->"), format!("<!-- end {place} -->"));
    let (before, rest) = page.split_once(&begin).expect(&begin);
    let (_, after) = rest.split_once(&end).expect(&end);
    format!("{before}{begin}\n\n{content}\n{end}{after}")
}

fn results(figures: &Figures, missing: &[&str]) -> String {
    let (cores, today) = (std::thread::available_parallelism().unwrap(), jiff::Timestamp::now().strftime("%F"));
    let mut text = table(&figures.lines);
    text += &format!("\nMeasured on {today}, with everything on one {cores}-core {} machine.", std::env::consts::ARCH);
    if !missing.is_empty() {
        text += &format!(" Not measured: {}.", missing.join(", "));
    }
    text + "\n"
}

fn table(lines: &[Line]) -> String {
    let mut text = String::from("| What | Cadenza | Beside | Ratio | Target, at most | |\n|---|---|---|---|---|---|\n");
    for line in lines {
        let target = |target: &Target| match *target {
            Target::Each(limit) => amount(limit, &line.unit),
            Target::Median(limit) => format!("median {}", amount(limit, &line.unit)),
            Target::Ratio(limit) => short_ratio(limit),
        };
        let peer = match &line.theirs[..] {
            [] => line.peer.clone(),
            theirs => format!("{}: {}", line.peer, summary(theirs, &line.unit)),
        };
        let verdict = if line.is_met() { "met" } else { "**MISSED**" };
        let cells = [
            line.what.clone(),
            summary(&line.ours, &line.unit),
            peer,
            line.ratio().map(short_ratio).unwrap_or_default(),
            line.targets.iter().map(target).collect::<Vec<_>>().join(" and "),
            if line.targets.is_empty() { "" } else { verdict }.into(),
        ];
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

fn amount(value: f64, unit: &str) -> String {
    format!("{} {unit}", short(value)).trim_end().into()
}

fn summary(samples: &[f64], unit: &str) -> String {
    let middle = amount(median(samples), unit);
    let [least, most] = [0, 100].map(|percent| short(percentile(samples, percent)));
    if samples.len() == 1 { middle } else { format!("{middle} ({least}–{most}, n={})", samples.len()) }
}

fn sums(figures: &Figures) -> String {
    const MANY: f64 = 50_000.0;
    let base = figures.costs.get(&Cost::ControllerBaseMib).copied().unwrap_or_default();
    let mut text = String::from("| | Measured, for each Allocation | For 50,000 |\n|---|---|---|\n");
    for (&cost, &each) in &figures.costs {
        let all = each * MANY;
        let (what, each, all) = match cost {
            Cost::ControllerBaseMib => continue,
            Cost::ControllerMibEach => {
                let each = format!("{}, on top of {}", amount(each * 1024.0, "KiB"), amount(base, "MiB"));
                ("The leading controller's memory", each, amount(base + all, "MiB"))
            }
            Cost::RestartSecondsEach => ("A restart of the controller", amount(each * 1000.0, "ms"), amount(all, "s")),
            Cost::CreationSecondsEach => {
                ("Creating all at once", amount(each * 1000.0, "ms"), amount(all / 60.0, "min"))
            }
            Cost::WritesEach => ("API writes until the pod is ungated", short(each), short(all)),
            Cost::PodMib => ("Memory on the nodes, at four tasks", amount(each, "MiB"), amount(all / 1024.0, "GiB")),
        };
        text += &format!("| {what} | {each} | {all} |\n");
    }
    text
}
