from pathlib import Path

import pytest
from support import write

from torchship import Ignore, Settings, TorchshipError, read_settings

TEXT = """
torch = "2.9.1"
search = ['third party\\bin']
[define]
WITH_Ü = true
[[ignore]]
rule = "missing-dll"
reason = "the installer has it"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_as_users_save_it(tmp_path, encoding, newline):
    text = TEXT.replace("WITH_Ü", '"WITH_Ü"').replace("\n", newline)
    assert read_settings(write(tmp_path / "torchship.toml", text.encode(encoding))) == Settings(
        torch="2.9.1",
        search=(tmp_path / "third party/bin",),
        define={"WITH_Ü": "ON"},
        ignore=(Ignore("missing-dll", "the installer has it"),),
    )


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ('toolchian = "mingw"', "no setting named toolchian", "Did you mean toolchain?"),
        ('config = "Release"', "config cannot be 'Release'", "Did you mean release?"),
        ("torch = 2.10", "has to be text in quotes", None),
        ("torch = ", "not valid TOML", None),
        ('[[ignore]]\nrule = "missing-dll"', "takes a reason", None),
        ('[[ignore]]\nrule = "missing-dl"\nreason = "x"', "no rule named missing-dl", "Did you mean missing-dll?"),
        (b'torch = "\xe4"', "not Unicode text", "Save it as UTF-8."),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message, fix):
    path = write(tmp_path / "torchship.toml", text)
    with pytest.raises(TorchshipError, match=message) as caught:
        read_settings(path)
    assert str(path) in str(caught.value)
    assert caught.value.fix == fix


def test_options_override_the_file():
    stored = Settings(torch="2.9.1", config="debug", targets=("a",), define={"A": "1", "B": "1"})
    changed = stored.override(torch="2.8.0", config=None, targets=["b"], define=[("B", "2")])
    assert changed == Settings(torch="2.8.0", config="debug", targets=("b",), define={"A": "1", "B": "2"})


def test_a_tilde_is_home_only_where_it_names_one(tmp_path):
    path = write(tmp_path / "torchship.toml", 'search = ["~/bin", "~no such user/bin"]')
    assert read_settings(path).search[0] == Path.home() / "bin"
    assert read_settings(path).search[1].parts[-2:] == ("~no such user", "bin")
