"""The settings of assay.toml for desktop scenarios, as the manual and the JSON Schema give them."""

from assay.files.settings_schema import (
    ANY_NAME,
    DURATION,
    FLAG,
    POSITIVE,
    TEXT,
    TEXT_TABLE,
    TEXTS,
    Setting,
    choice,
    table,
)

_APP = table(
    ANY_NAME,
    "An application, under the name that scenarios use for it.",
    Setting("command", TEXTS, "The command that starts the application.", required=True),
    Setting("title", TEXT, "A part of its window's title. The default is the application's name."),
    Setting("env", TEXT_TABLE, "Variables for this application alone."),
)

_MODEL = table(
    "model",
    "The language model that carries out sentences which assay cannot read by itself.",
    Setting("name", TEXT, "The model's name on its server. `--model` overrides it."),
    Setting("url", TEXT, "The server's URL. The default is that of the model's maker. `--model-url` overrides it."),
    Setting(
        "api",
        choice("openai", "anthropic"),
        "The server's protocol. The default is `anthropic` at Anthropic's URL or for a `claude` name without a URL, "
        "and otherwise `openai`.",
    ),
    Setting("key_variable", TEXT, "The name of the environment variable that holds the API key."),
    Setting("vision", FLAG, "Whether the model is shown pictures. The default is true only at OpenAI and Anthropic."),
    Setting(
        "tool_calls",
        choice("auto", "json", "narrow"),
        "How the model asks for actions. `json` does without native tool calls, and `narrow` suits small models.",
        "auto",
    ),
    Setting("timeout", DURATION, "The time limit for each try of a request.", 120),
    Setting("max_calls", POSITIVE, "The most requests in one scenario.", 100),
    Setting("max_tokens", POSITIVE, "The most tokens of input and output in one scenario.", 500_000),
    Setting("max_reply_tokens", POSITIVE, "The most tokens in one reply, including any reasoning.", 4096),
)

TABLE = table(
    "desktop",
    "Where and how desktop scenarios run.",
    Setting(
        "monitors",
        TEXTS,
        "The private desktop's monitors, each as `WIDTHxHEIGHT+X+Y`. The first is the primary one.",
        ["1280x800+0+0", "1280x800+1280+0"],
    ),
    Setting("screen", choice("private", "own"), "Whether scenarios run on a private desktop or on yours.", "private"),
    Setting("wait", DURATION, "How long a check waits for its statement to come true.", 5),
    Setting("wait_s", DURATION, "Another name for `wait`."),
    Setting("allow_commands", FLAG, "Runs the code fences in scenarios, as `--allow-commands` does.", False),
    Setting(
        "results",
        TEXT,
        "The folder for evidence. The default is `results`, beside the `scenarios` folder or else in the project root.",
    ),
    Setting("plans", TEXT, "The folder for plans and baselines. By default they are kept beside their scenarios."),
    Setting("trusted_models", TEXTS, "The names of the models whose work counts without a review."),
    table("apps", "The applications that scenarios may open.", _APP),
    _MODEL,
)
