# shellcheck shell=bash
# Sourced by the other scripts. They say what they need, then call install_missing.
#
# A missing program comes from the system's packages if they can be installed without a password, and
# otherwise from conda-forge, into a cache folder that is safe to delete.

# program COMMAND APT_PACKAGE DNF_PACKAGE CONDA_PACKAGE, with - where there is none.
need_for_build() {
    program cargo - - rust
    program cc build-essential gcc c-compiler
}

need_for_demo() {
    need_for_build
    program initdb postgresql postgresql-server postgresql
    have valkey-server || program redis-server redis-server valkey redis-server
}

# Real uploads and real Iceberg tables are written with these.
need_for_applications() {
    python_package 'django==5.2.*'
    python_package easy-thumbnails
    python_package 'pyiceberg[sql-postgres,pyarrow]==0.12.*'
}

need_for_tests() {
    need_for_demo
    program minio - - minio-server
    program garage - - garage
    program mariadbd mariadb-server mariadb-server -
    # MariaDB has a mysqld too, so only the cache's own is known to be MySQL.
    [[ -x $cache/tools/bin/mysqld ]] || from_conda+=' mysql-server=8.4'
    program pgbouncer pgbouncer pgbouncer -
    # Real backups are made with these, pruned, and then restored or checked.
    program mariadb-backup mariadb-backup mariadb-backup -
    program duplicity duplicity duplicity -
    program pgbackrest pgbackrest pgbackrest -
    program rdiff-backup rdiff-backup rdiff-backup -
    program restic restic restic restic
    node_package azurite-blob azurite@3.35
    need_for_applications
    python_package 'deltalake==1.*'
    python_package 'fastavro[snappy,zstandard]'
    python_package 'moto[s3]==5.2.*'
    python_package flask # moto's server needs these two.
    python_package flask-cors
    # Debian has the headless shell, which needs far less processor time.
    if grep -qsx ID=debian /etc/os-release && [[ $(system_installer) ]]; then
        program chromium-headless-shell chromium-headless-shell - -
    else
        have chromium-browser || program chromium chromium chromium -
    fi
    python_package playwright
    python_package standardwebhooks
    # The chart goes to a real Kubernetes API server, and the Compose file's commands are run as processes.
    program helm - - kubernetes-helm
    program kube-apiserver - - kubernetes-server
    program etcd - - etcd
    program openssl openssl openssl openssl
    program docker-compose - - docker-compose
    program curl curl curl curl
    node_library axe-core
    # Installing Debian's package would also start a Prometheus server.
    if ! have apt-get; then
        program promtool - prometheus -
    elif apt-cache show promtool &>/dev/null; then
        debian_program promtool promtool
    else
        debian_program promtool prometheus
    fi
}

need_for_sdk() {
    need_for_demo
    program curl curl curl curl
    python_package 'schemathesis==4.*'
}

need_for_bench() {
    need_for_demo
    program minio - - minio-server
    program garage - - garage
    program s5cmd - - s5cmd
    program rclone - - rclone
    need_for_applications
    python_package django-unused-media
    type -P time >/dev/null || from_conda+=' time'
}

need_for_lints() {
    program shellcheck shellcheck ShellCheck shellcheck
    program actionlint - - actionlint
    python_package ruff
    python_package mypy
    python_package httpx # mypy reads its types.
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/offcut
PATH=$cache/venv/bin:$PATH:/usr/sbin:$HOME/.cargo/bin
for dir in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql@*/bin; do
    if [[ -d $dir ]]; then PATH=$PATH:$dir; fi
done
export PATH=$PATH:$cache/tools/bin:$cache/micromamba/bin
export NODE_LIBRARIES=$cache/tools/lib/node_modules

from_system='' from_deb='' from_conda='' from_npm='' from_pip=''

have() { command -v "$1" >/dev/null; }

fail() {
    echo "error: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi
}

system_installer() {
    as_root true 2>/dev/null || return 0
    if have apt-get; then echo apt-get; elif have dnf; then echo dnf; fi
}

program() {
    if have "$1"; then return; fi
    local package=-
    case $(system_installer) in
    apt-get) package=$2 ;;
    dnf) package=$3 ;;
    esac
    if [[ $package != - ]]; then
        from_system+=" $package"
    elif [[ $4 != - ]]; then
        from_conda+=" $4"
    else
        fail "$1 is missing, and only root can install it. Install your system's package ($2 on Debian), then run this again."
    fi
}

# debian_program COMMAND PACKAGE unpacks the package's programs into the cache, and installs nothing else.
debian_program() {
    have "$1" || from_deb+=" $2"
}

unpack_programs() (
    as_root apt-get update -qq 2>/dev/null || true
    mkdir -p "$cache/tools" "$cache/debs"
    cd "$cache/debs" || exit
    apt-get download -qq "$@"
    for deb in *.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$cache/tools" --strip-components=2 ./usr/bin
    done
    rm -r "$cache/debs"
)

# node_package COMMAND PACKAGE
node_package() {
    if have "$1"; then return; fi
    program npm npm nodejs-npm nodejs
    from_npm+=" $2"
}

# node_library PACKAGE, which the tests find under NODE_LIBRARIES.
node_library() {
    if [[ -d $NODE_LIBRARIES/$1 ]]; then return; fi
    program npm npm nodejs-npm nodejs
    from_npm+=" $1"
}

# python_package REQUIREMENT, written with no spaces.
python_package() {
    from_pip+=" $1"
}

conda_client() {
    command -v micromamba || command -v mamba || command -v conda || true
}

can_make_venv() { python3 -c 'import ensurepip, venv' 2>/dev/null; }

# The conda project's own Python library reaches conda-forge on a machine that has no conda client.
install_micromamba() {
    python3 -m venv --clear "$cache/bootstrap"
    "$cache/bootstrap/bin/python" -m pip install --quiet 'py-rattler==0.28.*'
    "$cache/bootstrap/bin/python" scripts/install_micromamba.py "$cache/micromamba"
    rm -rf "$cache/bootstrap"
}

announce() {
    if [[ $2 ]]; then echo "Will install from $1:$2" >&2; fi
}

# shellcheck disable=SC2086 # The lists are split into packages on purpose.
install_missing() {
    # With no index, pip succeeds only if the requirements are already met. It starts slowly, so it is asked once.
    if [[ $from_pip ]] && "$cache/venv/bin/python" -m pip --isolated install --no-index $from_pip &>/dev/null; then
        from_pip=''
    fi
    local bootstrap=''
    if [[ $from_conda && ! $(conda_client) ]]; then bootstrap=' micromamba'; fi
    if [[ $bootstrap$from_pip ]] && ! can_make_venv; then
        case $(system_installer) in
        apt-get) from_system+=' python3-venv' ;;
        dnf) from_system+=' python3' ;;
        *)
            [[ $(conda_client) ]] ||
                fail "cannot install$from_conda$from_pip without root, micromamba or Python's venv module. Install micromamba or python3-venv, then run this again."
            from_conda+=' python'
            ;;
        esac
    fi

    announce "the system's packages" "$from_system"
    announce "the system's packages, under $cache" "$from_deb"
    announce "conda-forge, under $cache" "$bootstrap$from_conda"
    announce "npm, under $cache" "$from_npm"
    announce "PyPI, under $cache" "$from_pip"

    if [[ $from_system && $(system_installer) == dnf ]]; then
        as_root dnf install --assumeyes --quiet $from_system
    elif [[ $from_system ]]; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $from_system
    fi
    if [[ $from_deb ]]; then unpack_programs $from_deb; fi
    if [[ $bootstrap ]]; then install_micromamba; fi
    if [[ $from_conda ]]; then
        # This marks the folder as an environment, even if npm made it first.
        mkdir -p "$cache/tools/conda-meta"
        touch "$cache/tools/conda-meta/history"
        "$(conda_client)" install --yes --quiet --prefix "$cache/tools" \
            --override-channels --channel conda-forge $from_conda
    fi
    if [[ $from_npm ]]; then
        npm install --global --prefix "$cache/tools" --no-audit --no-fund --loglevel=error $from_npm
    fi
    if [[ $from_pip ]]; then
        # A python3 earlier on PATH may be the one that lacks venv.
        local python=python3
        can_make_venv || python=$cache/tools/bin/python3
        [[ -x $cache/venv/bin/pip ]] || "$python" -m venv "$cache/venv"
        # Python compiles each module at its first use, and most are never used.
        "$cache/venv/bin/python" -m pip install --quiet --no-compile $from_pip
    fi
    hash -r
} >&2
