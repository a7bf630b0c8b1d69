# Finishes a Debian base where no registry answers. PARENT holds the essential packages, merely
# unpacked; DEBS is a folder of the same packages, which are now installed properly.
ARG PARENT
FROM ${PARENT}
ARG DEBS
ARG MIRROR
ARG SUITE

RUN export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
 && printf '%s\n' force-unsafe-io 'path-exclude /usr/share/doc/*' 'path-exclude /usr/share/info/*' \
        'path-exclude /usr/share/locale/*' 'path-exclude /usr/share/man/*/*' > /etc/dpkg/dpkg.cfg.d/slim \
 && touch /var/lib/dpkg/status \
 && ln -s mawk /usr/bin/awk \
 && dpkg --force-depends --install "$DEBS"/base-passwd_*.deb "$DEBS"/base-files_*.deb \
 && dpkg --force-depends --install "$DEBS"/dpkg_*.deb "$DEBS"/libc6_*.deb \
 && rm /usr/bin/awk \
 && dpkg --force-depends --install "$DEBS"/mawk_*.deb \
 && dpkg --force-depends --skip-same-version --unpack "$DEBS"/*.deb \
 && dpkg --configure --pending \
 && printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
 && echo "deb $MIRROR $SUITE main" > /etc/apt/sources.list

ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
CMD ["bash"]
