# Packs the bundle's directory as it is. packaging/pack defines `bundle` and `our_version`.

# The programs are static and stripped, and two of them are for other architectures.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# The same bytes from any machine, in a form that RHEL 8 reads.
%global _buildhost reproducible
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1
%global _binary_payload w9.gzdio
%global _binary_filedigest_algorithm 8
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm

Name: ignfetch
Version: %{our_version}
Release: 1
Summary: Says why a machine cannot fetch its Ignition config
License: Apache-2.0
AutoReqProv: no
Recommends: e2fsprogs qemu-img xz
Requires(post): systemd

%description
ignfetch fetches a machine's Ignition config at first boot, and reports what is
wrong while it is still retrying. This package has the program for x86_64,
aarch64 and s390x, the tool that puts it into boot images, a dracut module, and
the collector that receives the reports.

%install
mkdir -p %{buildroot}/usr/share/doc/ignfetch %{buildroot}/usr/share/licenses/ignfetch
cd "%{bundle}"
cp -r bin lib %{buildroot}/usr
cp -r README.md CHANGELOG.md collector.yaml sbom.cdx.json docs %{buildroot}/usr/share/doc/ignfetch
cp LICENSE THIRD-PARTY %{buildroot}/usr/share/licenses/ignfetch
cd "%{_sourcedir}"
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system ignfetch-collector.service
install -D -m 644 ignfetch-collector.sysusers %{buildroot}/usr/lib/sysusers.d/ignfetch-collector.conf
install -D -m 644 ignfetch-collector.sysconfig %{buildroot}/etc/sysconfig/ignfetch-collector

%post
systemd-sysusers ignfetch-collector.conf || :
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun
if [ "$1" = 0 ]; then systemctl disable --now ignfetch-collector.service >/dev/null 2>&1 || :; fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" != 0 ]; then systemctl try-restart ignfetch-collector.service || :; fi
fi

%files
%config(noreplace) /etc/sysconfig/ignfetch-collector
/usr/bin/ignfetch
/usr/bin/ignfetch-collector
/usr/bin/ignfetch-image
/usr/lib/dracut/modules.d/50ignfetch
/usr/lib/ignfetch
/usr/lib/systemd/system/ignfetch-collector.service
/usr/lib/sysusers.d/ignfetch-collector.conf
%doc /usr/share/doc/ignfetch
%license /usr/share/licenses/ignfetch
