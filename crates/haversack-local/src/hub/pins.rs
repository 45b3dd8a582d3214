//! The models that the manual names, held to the revisions and the bytes that were tested.

pub(super) struct Pin {
    pub(super) repo: &'static str,
    pub(super) commit: &'static str,
    /// Each file that is used, with its checksum.
    pub(super) files: &'static [(&'static str, &'static str)],
}

pub(super) const PINS: [Pin; 3] = [
    Pin {
        repo: crate::DEFAULT_MODEL,
        commit: "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2",
        files: &[
            ("config.json", "2cb1a8bd37fd1aa27ae6a799314e4a9374912691"),
            ("tokenizer.json", "d7e1714703eb97dcef3435aa50eb1de1cf241d62"),
            ("chat_template.jinja", "82e3ebf57b6de47c0c4e722dde0e33915f73bfe8"),
            (
                "model.safetensors",
                "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc",
            ),
        ],
    },
    Pin {
        repo: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        commit: "31b70e2e869a7173562077fd711b654946d38674",
        files: &[
            ("config.json", "207e75b189e8d8b72a8966dddcce5502f653e5ba"),
            ("tokenizer.json", "f922b1797f0c88e71addc8393787831f2477a4bd"),
            (
                "model.safetensors",
                "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
            ),
        ],
    },
    Pin {
        repo: crate::DEFAULT_EMBEDDER,
        commit: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files: &[
            ("config.json", "72b987fd805cfa2b58c4c8c952b274a11bfd5a00"),
            ("tokenizer.json", "cb202bfe2e3c98645018a6d12f182a434c9d3e02"),
            ("sentence_bert_config.json", "59d594003bf59880a884c574bf88ef7555bb0202"),
            ("1_Pooling/config.json", "d1514c3162bbe87b343f565fadc62e6c06f04f03"),
            (
                "model.safetensors",
                "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            ),
        ],
    },
];

pub(crate) fn pinned_commit(repo: &str) -> Option<&'static str> {
    PINS.iter().find(|pin| pin.repo == repo).map(|pin| pin.commit)
}
