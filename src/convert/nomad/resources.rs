//! A task's `resources`. A megahertz counts as a thousandth of a core.

use serde_json::{Value, json};

use super::notes::Notes;
use crate::convert::document::set;
use crate::convert::stanza::Stanza;

const DEFAULT_MEGAHERTZ: i64 = 100;
const DEFAULT_MEMORY: i64 = 300;

pub struct Amounts {
    pub megahertz: i64,
    /// In mebibytes, which Nomad calls MB.
    pub memory: i64,
    /// The limit on memory. None if there is none.
    pub most_memory: Option<i64>,
}

impl Amounts {
    pub fn of(task: &Stanza) -> Self {
        let number = |name| task.block("resources")?.number(name).filter(|number| *number != 0);
        let memory = number("memory").unwrap_or(DEFAULT_MEMORY);
        let of_cores = number("cores").map(|cores| cores.saturating_mul(1000));
        Self {
            megahertz: of_cores.or(number("cpu")).unwrap_or(DEFAULT_MEGAHERTZ),
            memory,
            most_memory: Some(number("memory_max").unwrap_or(memory)).filter(|most| *most > 0),
        }
    }

    /// The container's `resources`.
    pub fn for_container(&self, task: &Stanza, notes: &mut Notes) -> Value {
        let (cpu, mut limits) = (format!("{}m", self.megahertz), json!({}));
        set(&mut limits, "memory", self.most_memory.map(|most| format!("{}Mi", most.max(self.memory))));
        set(
            &mut limits,
            "cpu",
            task.block("config").is_some_and(|config| config.is_on("cpu_hard_limit")).then_some(&cpu),
        );
        for device in task.block("resources").into_iter().flat_map(|resources| resources.blocks("device")) {
            if device.label == "gpu" || device.label.starts_with("nvidia/gpu") {
                limits["nvidia.com/gpu"] = device.number("count").unwrap_or(1).into();
                notes.note(device, "", "asks for nvidia.com/gpu of any model, which needs NVIDIA's device plugin");
            } else {
                device.skip_all();
                notes.todo(device, "", "is left out; add the resource of its device plugin to resources.limits");
            }
        }
        let mut resources = json!({"requests": {"cpu": cpu, "memory": format!("{}Mi", self.memory)}});
        set(&mut resources, "limits", limits);
        resources
    }
}
