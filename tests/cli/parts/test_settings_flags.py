from pathlib import Path

import pytest

from mckgc.cli.main import build_parser
from mckgc.cli.parts.settings_flags import given_settings
from mckgc.cli.serve import serve_settings
from mckgc.service.settings import ServeSettings
from mckgc.training.settings import TrainSettings, load_settings


def parse(*arguments):
    return build_parser(arguments[0]).parse_args(arguments)


def train_settings(*flags, config=None):
    return load_settings(config, given_settings(parse("train", "data", "--out", "out", *flags)))


@pytest.mark.parametrize(("command", "settings"), [("train", TrainSettings), ("serve", ServeSettings)])
def test_every_setting_has_a_flag(command, settings, capsys):
    with pytest.raises(SystemExit):
        parse(command, "--help")
    words = capsys.readouterr().out.replace(",", " ").split()
    assert {f"--{name.replace('_', '-')}" for name in settings.model_fields} - {*words} <= {"--bundle"}


def test_flags_become_typed_settings():
    flags = ["--epochs", "3", "--no-rerank", "--all-facts", "--spaces", "euclidean,spherical", "--modalities", "none"]
    expected = TrainSettings(epochs=3, rerank=False, all_facts=True, spaces=["euclidean", "spherical"], modalities=[])
    assert train_settings(*flags) == expected


def test_a_flag_overrides_the_file_and_a_missing_flag_does_not(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text("seed = 5\nepochs = 7\nrerank = false\n")
    assert train_settings("--epochs", "2", config=config) == TrainSettings(seed=5, epochs=2, rerank=False)


def test_a_flag_overrides_the_environment_and_a_missing_flag_does_not(monkeypatch):
    for name, value in {"BUNDLE": "there", "PORT": "9000", "WORKERS": "3", "API_KEYS": "old"}.items():
        monkeypatch.setenv(f"MCKGC_{name}", value)
    settings = serve_settings(parse("serve", "--port", "9001", "--api-keys", "a,none"), None)
    assert (settings.bundle, settings.port, settings.workers) == (Path("there"), 9001, 3)
    assert [key.get_secret_value() for key in settings.api_keys] == ["a", "none"]
