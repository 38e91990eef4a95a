import pytest
from pydantic import ValidationError

from mckgc.service.settings import ServeSettings


def keys(settings):
    return [key.get_secret_value() for key in settings.api_keys]


@pytest.mark.parametrize("variable", ["MCKGC_API_KEYS", "MCKGC_API_KEY"])
def test_keys_come_from_the_environment_unless_given(monkeypatch, variable):
    monkeypatch.setenv(variable, "one, two")
    assert keys(ServeSettings(bundle="b")) == ["one", "two"]
    assert keys(ServeSettings(bundle="b", api_keys="three")) == ["three"]


def test_empty_variables_count_as_unset(monkeypatch):
    for name in ("API_KEYS", "ADMIN_KEY", "REDIS_URL", "HOST"):
        monkeypatch.setenv(f"MCKGC_{name}", "")
    settings = ServeSettings(bundle="b")
    assert (settings.api_keys, settings.admin_key, settings.redis_url, settings.host) == ([], None, None, "127.0.0.1")


@pytest.mark.parametrize(
    "given",
    [
        {"api_keys": "hunter2,"},
        {"api_keys": "hunter2 two"},
        {"api_keys": "hunter2", "admin_key": "hunter2"},
        {"admin_key": ""},
        {"redis_url": "http://:hunter2@127.0.0.1"},
        {"api_kyes": "hunter2"},
    ],
)
def test_bad_settings_are_refused_without_showing_secrets(given):
    with pytest.raises(ValidationError) as raised:
        ServeSettings(bundle="b", **given)
    assert "hunter2" not in str(raised.value)


def test_printing_settings_shows_no_secret():
    settings = ServeSettings(bundle="b", api_keys="hunter2", admin_key="hunter22", redis_url="redis://:hunter2@r")
    assert "hunter2" not in repr(settings)
