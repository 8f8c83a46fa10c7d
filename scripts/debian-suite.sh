# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the scripts that unpack packages of another Debian suite or architecture. Nothing is installed.

# use_suite SUITE ARCHITECTURE: points apt, in this shell, at package lists in the current
# directory. They come from the archive that this machine uses.
use_suite() {
	local archive
	# shellcheck disable=SC2016 # apt's own placeholder
	archive=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	mkdir -p lists/partial archives/partial
	echo "deb [arch=$2] $archive $1 main" >sources.list
	cat >apt.conf <<-CONF
		Dir::Etc::sourcelist "$PWD/sources.list"; Dir::Etc::sourceparts "/dev/null";
		Dir::State::lists "$PWD/lists"; Dir::State::status "/dev/null"; Dir::Cache "$PWD";
		APT::Architecture "$2"; APT::Architectures { "$2"; }; APT::Sandbox::User "root";
		Acquire::Languages "none";
	CONF
	apt_options=(-c "$PWD/apt.conf")
	apt-get "${apt_options[@]}" -qq update
}
apt_options=(-o APT::Sandbox::User=root)

# unpack_packages DIRECTORY PACKAGE...
unpack_packages() {
	local package
	apt-get "${apt_options[@]}" -qq download "${@:2}"
	for package in ./*.deb; do
		dpkg -x "$package" "$1"
		rm "$package"
	done
}

# make_root DIRECTORY ARCHITECTURE PACKAGE,...: Debian 12, to cross-compile against or to boot.
make_root() {
	local link
	rm -rf "$1"
	mkdir -p "$1"
	mmdebstrap --quiet --variant=extract --arch="$2" --include="$3" bookworm "$1"
	find "$1" -type l -lname '/*' | while read -r link; do
		ln -sfnr "$1$(readlink "$link")" "$link"
	done
}

# What flyrec is built against, for make_root.
FLYREC_LIBRARIES=libc6-dev,libtracefs-dev,libtraceevent-dev,libtraceevent1-plugin,zlib1g-dev
FLYREC_LIBRARIES+=,libzstd-dev,libelf-dev,libbpf-dev,libssl-dev,libdw-dev,liblzma-dev,libiberty-dev
FLYREC_LIBRARIES+=,libsqlite3-dev

declare -A triplets=([arm64]=aarch64-linux-gnu [armhf]=arm-linux-gnueabihf [s390x]=s390x-linux-gnu)

# cross_settings ROOT ARCHITECTURE: fills the array 'settings' with make's, to build against ROOT.
cross_settings() {
	local triplet=${triplets[$2]}
	# shellcheck disable=SC2034 # the caller's
	settings=(CC="$triplet-gcc --sysroot=$1" AR="$triplet-ar" PYTHON=false
		PKG_CONFIG="env PKG_CONFIG_SYSROOT_DIR=$1 PKG_CONFIG_LIBDIR=$1/usr/lib/$triplet/pkgconfig pkg-config")
}
