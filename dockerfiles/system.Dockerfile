# What lies under every environment: the base, its apt packages, and the user that checks run as.
# On top, in /opt/python, go a layer of conda-forge packages and then layers of the locked wheels.
ARG PARENT
FROM ${PARENT}
ARG APT=""

RUN if [ -n "$APT" ]; then \
        export DEBIAN_FRONTEND=noninteractive \
        && apt-get update -q -o APT::Update::Error-Mode=any -o Acquire::Retries=3 \
        && apt-get install -qy --no-install-recommends -o Acquire::Retries=3 $APT \
        && apt-get clean \
        && rm -rf /var/lib/apt/lists/*; \
    fi

# Written directly, since a user's base may have no useradd. The id is one that bases leave free.
RUN echo 'repro:x:10001:10001::/home/repro:/bin/sh' >> /etc/passwd \
 && echo 'repro:x:10001:' >> /etc/group \
 && mkdir -p /home/repro \
 && chown 10001:10001 /home/repro

ENV PATH=/opt/python/bin:${PATH:-/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin}
# Python 3.6 falls back to ASCII without it.
ENV LANG=C.UTF-8
USER repro
WORKDIR /home/repro
CMD ["python"]
