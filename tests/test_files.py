from pathlib import PureWindowsPath

import pytest

from bfi_adapt.files import quoted_for_a_shell


@pytest.mark.parametrize(
    ("path", "for_cmd", "for_posix"),
    [
        (r"results\run-1", r"results\run-1", r"'results\run-1'"),
        (r"C:\My runs\a", r'"C:\My runs\a"', r"'C:\My runs\a'"),
        ("R&D", '"R&D"', "'R&D'"),
    ],
)
def test_a_suggested_path_is_quoted_for_the_users_shell(path, for_cmd, for_posix):
    assert quoted_for_a_shell(PureWindowsPath(path), on_windows=True) == for_cmd
    assert quoted_for_a_shell(PureWindowsPath(path), on_windows=False) == for_posix
