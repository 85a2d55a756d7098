#!/usr/bin/env bash
# Unpacks a Debian package, with the dependencies that this machine lacks, and writes a launcher
# FOLDER/bin/PROGRAM for each program. It needs no root, installs nothing and starts no service.
#
#   scripts/unpack-deb.sh FOLDER PACKAGE PROGRAM...    FOLDER is an absolute path
set -euo pipefail
folder=$1 package=$2
shift 2

# apt reads the machine's sources and its list of installed packages, and writes only here.
state=$folder/apt
mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$folder/root" "$folder/bin"
cat >"$state/apt.conf" <<CONF
Dir::State::Lists "$state/lists";
Dir::Cache "$state/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
Acquire::Retries "3";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONF
apt=(apt-get -qq --config-file "$state/apt.conf")
"${apt[@]}" update
"${apt[@]}" install --download-only --reinstall --no-install-recommends "$package"
for archive in "$state"/cache/archives/*.deb; do
  # The C library must stay the one that matches the machine's loader.
  [[ ${archive##*/} == libc6_* ]] || dpkg-deb --extract "$archive" "$folder/root"
done
rm -rf "$state"

cd "$folder"
libraries=$(find root -name 'lib*.so*' -printf "\$folder/%h\n" | sort -u | paste -sd:)
# A browser draws no text without a font, and this machine may have none.
cat >fonts.conf <<FONTS
<fontconfig>
  <dir prefix="relative">root/usr/share/fonts</dir>
  <dir>/usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>
FONTS

for program in "$@"; do
  # Where both exist, the one in usr/bin is a script that names the other by its installed path.
  for path in "root/usr/lib/$program/$program" "root/usr/bin/$program" ""; do
    [[ -x $path ]] && break
  done
  # Without a path, the program belongs to a dependency that is installed already.
  [[ -n $path ]] || continue
  cat >"bin/$program" <<LAUNCHER
#!/bin/sh
folder=\$(dirname "\$(dirname "\$(readlink -f "\$0")")")
export LD_LIBRARY_PATH="$libraries" FONTCONFIG_FILE="\$folder/fonts.conf"
exec "\$folder/$path" "\$@"
LAUNCHER
  chmod +x "bin/$program"
done
