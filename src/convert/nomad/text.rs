//! Text of which parts are known only once the task runs.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Literal(String),
    /// The value of one of the container's variables.
    Variable(String),
    /// What a template would get from Consul, Vault or Nomad.
    Unknown,
}

impl<T: Into<String>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(vec![Part::Literal(text.into())])
    }
}

impl Text {
    pub fn variable(name: &str) -> Self {
        Self(vec![Part::Variable(name.into())])
    }

    pub fn push(&mut self, part: Part) {
        match (self.0.last_mut(), part) {
            (Some(Part::Literal(last)), Part::Literal(more)) => *last += &more,
            (_, part) => self.0.push(part),
        }
    }

    pub fn then(mut self, more: impl Into<Text>) -> Self {
        more.into().0.into_iter().for_each(|part| self.push(part));
        self
    }

    /// Roughly its bytes.
    pub fn weight(&self) -> usize {
        let length = |part: &Part| if let Part::Literal(text) | Part::Variable(text) = part { text.len() } else { 0 };
        self.0.iter().map(|part| size_of::<Part>() + length(part)).sum()
    }

    /// All of it, if it is known now.
    pub fn fixed(&self) -> Option<String> {
        self.0.iter().map(|part| if let Part::Literal(text) = part { Some(text.as_str()) } else { None }).collect()
    }

    /// As a container's `args` or `env` have it, where the kubelet expands `$(VAR)` and makes one `$` of two.
    pub fn for_kubelet(&self) -> String {
        let mut all = String::new();
        for (index, part) in self.0.iter().enumerate() {
            match part {
                Part::Variable(name) => all += &format!("$({name})"),
                Part::Unknown => {}
                Part::Literal(text) => {
                    for (at, character) in text.char_indices() {
                        let rest = &text[at + character.len_utf8()..];
                        let is_before_syntax =
                            rest.starts_with(['$', '(']) || (rest.is_empty() && index + 1 < self.0.len());
                        all.extend((character == '$' && is_before_syntax).then_some('$'));
                        all.push(character);
                    }
                }
            }
        }
        all
    }

    pub fn lines(self) -> Vec<Text> {
        let (mut lines, mut line) = (Vec::new(), Text::default());
        for part in self.0 {
            let Part::Literal(text) = part else {
                line.push(part);
                continue;
            };
            for (index, piece) in text.split('\n').enumerate() {
                lines.extend((index > 0).then(|| std::mem::take(&mut line)));
                line.push(Part::Literal(piece.into()));
            }
        }
        lines.push(line);
        lines
    }
}
