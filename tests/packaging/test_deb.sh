#!/usr/bin/env bash
# The Debian package, unpacked beside the system rather than into it.
# shellcheck source=tests/packaging/common.sh
source "$TENON_SOURCE_DIR/tests/packaging/common.sh"
needs dpkg-deb dpkg-shlibdeps file pkg-config

cpack --config "$TENON_BUILD_DIR/CPackConfig.cmake" -G DEB -B "$work/packages"
depends=$(dpkg-deb --field packages/tenon_*.deb Depends)
for package in "libllvm$TENON_LLVM" libjansson4 libdlpack-dev; do
    expect_in "$depends" "$package"
done

dpkg-deb --extract packages/tenon_*.deb root
prefix=$work/root/usr
expect_notices
expect_man_page
use_with_pkg_config
build_project "$tutorial" filter
filter/filter
