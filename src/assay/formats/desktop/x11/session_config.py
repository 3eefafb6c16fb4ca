"""The environment and configuration files of a private desktop."""

from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import quote

from assay.files.writing import remove_tree

# What would lead a program to the user's session, or make it look as it does there.
_USER_SESSION = (
    *("DISPLAY", "XAUTHORITY", "WAYLAND_", "DBUS_", "AT_SPI_", "NO_AT_BRIDGE", "SESSION_MANAGER", "ICEAUTHORITY"),
    *("XDG_", "DESKTOP_", "GNOME_", "KDE_", "GTK_", "GDK_", "GSETTINGS_", "DCONF_", "QT_", "XCURSOR_", "XMODIFIERS"),
    *("SWAYSOCK", "I3SOCK", "HYPRLAND_", "MOZ_ENABLE_WAYLAND", "ELECTRON_OZONE_", "WINDOWID", "LC_", "LANGUAGE"),
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "PULSE_", "PIPEWIRE_", "IBUS_"),
)
_WHERE_PROGRAMS_ARE = ("XDG_DATA_DIRS", "QT_PLUGIN_PATH", "GSETTINGS_SCHEMA_DIR", "GDK_PIXBUF_MODULE_FILE")
_HOME_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}

_GTK = """\
[Settings]
gtk-enable-animations=false
gtk-cursor-blink=false
gtk-overlay-scrolling=false
gtk-error-bell=false
"""

# No service folders: portals, keyrings and dconf would start slowly, and remember things between scenarios.
_BUS = """\
<busconfig>
  <type>session</type>
  <listen>{address}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/>
  </policy>
</busconfig>
"""

_HALF = (
    '<action name="Unmaximize"/><action name="MoveResizeTo">'
    "<x>{x}</x><y>0</y><width>50%</width><height>100%</height></action>"
)
# Alt+Tab is not interactive: openbox would miss a quick release of Alt, and keep the keyboard.
_OPENBOX = f"""\
<openbox_config xmlns="http://openbox.org/3.4/rc">
  <focus><focusNew>yes</focusNew><followMouse>no</followMouse></focus>
  <placement><policy>Smart</policy><center>yes</center><monitor>Active</monitor></placement>
  <resistance><strength>0</strength><screen_edge_strength>0</screen_edge_strength></resistance>
  <theme><name>Clearlooks</name><titleLayout>NLIMC</titleLayout><animateIconify>no</animateIconify></theme>
  <desktops><number>1</number><popupTime>0</popupTime></desktops>
  <resize><popupShow>Never</popupShow></resize>
  <keyboard>
    <keybind key="W-d"><action name="ToggleShowDesktop"/></keybind>
    <keybind key="A-F4"><action name="Close"/></keybind>
    <keybind key="A-Tab"><action name="NextWindow"><interactive>no</interactive></action></keybind>
    <keybind key="A-S-Tab"><action name="PreviousWindow"><interactive>no</interactive></action></keybind>
    <keybind key="W-Up"><action name="Maximize"/></keybind>
    <keybind key="W-Down"><action name="If"><maximized>yes</maximized>
      <then><action name="Unmaximize"/></then><else><action name="Iconify"/></else></action></keybind>
    <keybind key="W-Left">{_HALF.format(x="0")}</keybind>
    <keybind key="W-Right">{_HALF.format(x="-0")}</keybind>
    <keybind key="W-S-Left"><action name="MoveResizeTo"><monitor>prev</monitor></action></keybind>
    <keybind key="W-S-Right"><action name="MoveResizeTo"><monitor>next</monitor></action></keybind>
  </keyboard>
  <mouse>
    <dragThreshold>1</dragThreshold><doubleClickTime>500</doubleClickTime>
    <screenEdgeWarpTime>0</screenEdgeWarpTime>
    <context name="Client Titlebar Close Maximize Iconify">
      <mousebind button="Left" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Middle" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
      <mousebind button="Right" action="Press"><action name="Focus"/><action name="Raise"/></mousebind>
    </context>
    <context name="Titlebar">
      <mousebind button="Left" action="Drag"><action name="Move"/></mousebind>
      <mousebind button="Left" action="DoubleClick"><action name="ToggleMaximize"/></mousebind>
    </context>
    <context name="Top Bottom Left Right TLCorner TRCorner BLCorner BRCorner">
      <mousebind button="Left" action="Drag"><action name="Resize"/></mousebind>
    </context>
    <context name="Close"><mousebind button="Left" action="Click"><action name="Close"/></mousebind></context>
    <context name="Iconify"><mousebind button="Left" action="Click"><action name="Iconify"/></mousebind></context>
    <context name="Maximize">
      <mousebind button="Left" action="Click"><action name="ToggleMaximize"/></mousebind>
    </context>
  </mouse>
</openbox_config>
"""


def environment(outer: Mapping[str, str], folder: Path, number: int, chosen: Collection[str] = ()) -> dict[str, str]:
    """`chosen` names the variables that were set for the test, and so say nothing of the user's session."""
    kept = {
        name: value
        for name, value in outer.items()
        if name in _WHERE_PROGRAMS_ARE or name in chosen or not name.startswith(_USER_SESSION)
    }
    return {
        **kept,
        **{name: str(folder / "home" / path) for name, path in _HOME_FOLDERS.items()},
        "HOME": str(folder / "home"),
        "XDG_RUNTIME_DIR": str(folder / "run"),
        "XDG_SESSION_TYPE": "x11",
        "DISPLAY": f":{number}",
        "XAUTHORITY": str(folder / "cookie"),
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={quote(str(folder / 'run' / 'bus'))}",
        "LANG": outer["LANG"] if "LANG" in chosen else "C.UTF-8",
        "GDK_BACKEND": "x11",
        "GSETTINGS_BACKEND": "keyfile",
        "GIO_USE_VFS": "local",
        "GTK_OVERLAY_SCROLLING": "0",
        "QT_QPA_PLATFORM": "xcb",
        "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
        "ACCESSIBILITY_ENABLED": "1",
    }


def write_session_files(folder: Path, env: Mapping[str, str]) -> None:
    remove_tree(str(folder / "run"))
    (folder / "run").mkdir(mode=0o700)
    (folder / "bus.conf").write_text(_BUS.format(address=env["DBUS_SESSION_BUS_ADDRESS"]))
    (folder / "openbox.xml").write_text(_OPENBOX)
    renew_home(folder)


def renew_home(folder: Path) -> None:
    home = folder / "home"
    remove_tree(str(home))
    # This fails if anything is left, which the next scenario must not find.
    home.mkdir()
    for path in _HOME_FOLDERS.values():
        (home / path).mkdir(parents=True, exist_ok=True)
    for version in ("gtk-3.0", "gtk-4.0"):
        (home / ".config" / version).mkdir(exist_ok=True)
        (home / ".config" / version / "settings.ini").write_text(_GTK)
