# shellcheck shell=bash
# What scripts/demo and scripts/test share: installing what they need on Debian or Ubuntu.

# shellcheck disable=SC2034  # used by the scripts that source this file
build_packages=(gcc libc6-dev binutils cmake ninja-build libxxhash-dev libdlpack-dev libjansson-dev)
supported_llvm=(22 19)

say() {
    printf '\n== %s\n' "$*"
}

fail() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

apt_get() {
    local as_root=()
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "run this as root, or install sudo: apt-get $*"
        as_root=(sudo)
    fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0 "$@" >/dev/null
}

update_package_lists() {
    [[ ${lists_are_fresh-} ]] && return
    say "Updating the package lists"
    apt_get update || echo "Some lists could not be updated; going on with the rest." >&2
    lists_are_fresh=1
}

# install_packages NAME...: calls apt only if one of them is missing.
install_packages() {
    local missing=() package
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    update_package_lists
    say "Installing ${missing[*]}"
    apt_get install --yes --no-install-recommends "${missing[@]}"
}

# find_llvm COUNT: sets llvm_versions to at most COUNT supported versions that this system has or
# offers, those that are installed first.
find_llvm() {
    local version
    command -v apt-get >/dev/null ||
        fail "this needs Debian or Ubuntu; README.md says how to build with CMake elsewhere"
    llvm_versions=()
    for version in "${supported_llvm[@]}"; do
        if is_installed "llvm-$version-dev"; then
            llvm_versions+=("$version")
        fi
    done
    for version in "${supported_llvm[@]}"; do
        if ((${#llvm_versions[@]} < $1)) && ! is_installed "llvm-$version-dev"; then
            update_package_lists
            if [[ $(LC_ALL=C apt-cache policy "llvm-$version-dev") == *Candidate:\ [0-9]* ]]; then
                llvm_versions+=("$version")
            fi
        fi
    done
    ((${#llvm_versions[@]})) ||
        fail "apt offers neither llvm-22-dev nor llvm-19-dev; Debian 12 and Ubuntu 24.04 have one"
    llvm_versions=("${llvm_versions[@]:0:$1}")
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    fail "failed: $*"
}
