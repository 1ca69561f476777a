#!/usr/bin/env bash
# Runs the step of action.yml that the first argument names. Inputs arrive as variables, never as code.
# It finds a Python and installs logscan. The steps between that and the last are in steps.py.
set -euo pipefail

work=$RUNNER_TEMP/logscan

use_libpython() {
    # In a container or on a runner of your own, setup-python's interpreter cannot find its library alone.
    [[ ! -L $work/python-lib ]] || export LD_LIBRARY_PATH=$work/python-lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

can_install() { "$1" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))'; }

install_with() { "$1" -I "$GITHUB_ACTION_PATH/action/install.py" "$work/venv"; }

stop() {
    echo "::error::logscan: $1"
    exit 1
}

case $1 in
install)
    [[ ${RUNNER_OS-} != Windows ]] || stop "the Action runs on Linux and macOS only."
    [[ ! -x $work/venv/bin/logscan ]] || exit 0
    if [[ -n $INPUT_PYTHON ]]; then
        can_install "$INPUT_PYTHON" || stop "the input python must name Python 3.11 or newer, with its venv module."
        install_with "$INPUT_PYTHON" || stop "the installation failed, for the reason above."
        exit 0
    fi
    for python in python3.12 python3.13 python3.11 python3 python; do
        if can_install "$python" 2>/dev/null; then
            install_with "$python" && exit 0
            break
        fi
    done
    echo "needs-python=true" >>"$GITHUB_OUTPUT"
    ;;
install-with-setup-python)
    mkdir -p "$work"
    ln -sfn "$(dirname "$SETUP_PYTHON")/../lib" "$work/python-lib"
    use_libpython
    can_install "$SETUP_PYTHON" 2>/dev/null || stop "no Python of this machine could install logscan, and setup-python \
has none that runs here. Unless an error above gives another reason, install Python 3.11 or newer with its venv module \
in an earlier step. If it is not on the PATH, name it in the input python."
    install_with "$SETUP_PYTHON" || stop "the installation failed, for the reason above."
    ;;
conclude)
    [[ -e $work/state/failures ]] || exit 0
    cat "$work/state/failures"
    exit 1
    ;;
*)
    use_libpython
    exec "$work/venv/bin/logscan" action "$1"
    ;;
esac
