"""Imitates what seccomp cannot. Given an old version's rules, Landlock acts as that version did."""

import os

lacking = os.environ.get("TEST_KERNEL_LACKS", "")
if "Landlock 1" in lacking:
    import py_landlock.landlock

    py_landlock.get_abi_version = py_landlock.landlock.get_abi_version = lambda: 1
if "no overlays" in lacking:
    from fptc_tui.sandbox import mounted_overlay

    mounted_overlay._OPTIONS = ("an option that no kernel takes",)
