#!/usr/bin/env bash
# The steps of action.yml, each named by the first argument. Inputs arrive as variables, never as code.
set -euo pipefail
shopt -s nullglob

work=$RUNNER_TEMP/logscan
remote=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git
export LOGSCAN_STORE=$work/store
# shellcheck source=action/store.sh
source "$GITHUB_ACTION_PATH/action/store.sh"

# In a container or on a runner of your own, setup-python's interpreter cannot find its library without this.
with_libpython() { LD_LIBRARY_PATH=$work/python-lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$@"; }

logscan() { with_libpython "$work/venv/bin/logscan" "$@"; }

# The last step fails with these reasons.
fail() { echo "$1" >>"$work/failures"; }

has_history() { [[ $(logscan list "$@" --format json 2>/dev/null) == *'"model"'* ]]; }

# Sets the flags that name this job's series (`recorded`), that select them (`own`), and those for `check`.
choose_flags() {
    recorded=() own=()
    read -r -a checked <<<"$(tr '\n' ' ' <<<"$INPUT_CHECK_FLAGS")"
    if [[ -n $INPUT_JOB && -n $INPUT_QUERY ]]; then
        own=(--where "test_config=$INPUT_JOB")
    elif [[ -n $INPUT_JOB ]]; then
        recorded=(--param "job=$INPUT_JOB") own=(--where "job=$INPUT_JOB")
    fi
    checked+=(${recorded[@]+"${recorded[@]}"} ${own[@]+"${own[@]}"})
}

run_once() {
    local log=$work/runs/$1.log words placeholder='{0}'
    if [[ -n $INPUT_RUN ]]; then
        # Only the results file counts where there is one, and an earlier run's must not pass for this one's.
        [[ -z $INPUT_RESULTS ]] || rm -f -- "$INPUT_RESULTS"
        printf '%s\n' "$INPUT_RUN" >"$work/benchmark"
        read -r -a words <<<"$INPUT_SHELL"
        env -u LOGSCAN_STORE "${words[@]/$placeholder/$work/benchmark}" 2>&1 | tee "$log" ||
            fail "the benchmark's command failed."
    fi
    if [[ -n $INPUT_RESULTS ]]; then
        rm -f "$log"
        # Some formats take a name from the file's.
        mkdir "$work/runs/$1"
        cp -- "$INPUT_RESULTS" "$work/runs/$1/" || fail "there is no results file $INPUT_RESULTS."
    fi
}

# Sets `runs` to the files that `measure` left.
find_runs() { runs=("$work"/runs/*.log "$work"/runs/*/*); }

step_install() {
    if [[ ${RUNNER_OS-} == Windows ]]; then
        echo "::error::logscan runs on Linux and macOS only."
        return 1
    fi
    mkdir -p "$work"
    ln -sfn "$(dirname "$PYTHON")/../lib" "$work/python-lib"
    rm -rf "$work/failures" "$work/runs"
    if [[ ! -x $work/venv/bin/logscan ]]; then
        with_libpython "$PYTHON" -m venv "$work/venv"
        with_libpython "$work/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
    fi
}

step_restore() {
    restore_store
    # Exit code 3 means that some logs are still to come. What was got is kept.
    [[ -z $INPUT_QUERY ]] || logscan fetch --query "$INPUT_QUERY" || (($? == 3))
}

step_measure() {
    if [[ -z $INPUT_JOB && ${JOBS_IN_MATRIX:-1} -gt 1 ]]; then
        echo "::warning::The jobs of this matrix share one history and one comment. Give each its own with the input job."
    fi
    mkdir "$work/runs"
    run_once first
    find_runs
    [[ -n $INPUT_RUN && ${#runs[@]} == 1 && ! -e $work/failures ]] || return 0
    choose_flags
    local verdicts
    verdicts=$(GITHUB_ACTIONS='' GITHUB_STEP_SUMMARY='' \
        logscan check "${runs[@]}" ${checked[@]+"${checked[@]}"} --format json 2>/dev/null) || true
    if [[ $verdicts == *'"verdict": "suspect"'* ]]; then
        echo "A result is suspect. One run cannot tell a spike from a step, so the benchmark runs again."
        run_once second
    fi
}

check_runs() {
    local status=0 found
    if ! has_history ${own[@]+"${own[@]}"}; then
        # A broken logscan.toml looks like that too, and must not pass.
        if ! found=$(logscan parse "${runs[@]}" --format json); then
            fail "the benchmark's output could not be read: see the step \"Check, tell people, and save the store\"."
        elif [[ $found == "[]" ]]; then
            fail "the benchmark's output holds no results."
        else
            echo "::notice::logscan has no history of this job yet, so nothing was judged. Runs on the default branch make it."
        fi
        return 0
    fi
    if [[ $INPUT_COMMENT == true && $GITHUB_EVENT_NAME == pull_request ]]; then
        checked+=(--comment-key "${INPUT_JOB:-$GITHUB_JOB}" --comment)
    fi
    logscan check "${runs[@]}" ${checked[@]+"${checked[@]}"} || status=$?
    # On the default branch the change is merged already, and `watch` is what reports it.
    if ((status > 1)) || [[ $status == 1 && $1 == false ]]; then
        fail "the check did not pass: see the step \"Check, tell people, and save the store\"."
    fi
}

step_judge() {
    local on_default_branch=false
    # Other events, such as issue_comment, name the default branch even when they measure a pull request.
    case $GITHUB_EVENT_NAME in
    schedule) on_default_branch=true ;;
    push | workflow_dispatch) [[ $GITHUB_REF != "refs/heads/$DEFAULT_BRANCH" ]] || on_default_branch=true ;;
    esac
    choose_flags
    find_runs
    ((${#runs[@]} == 0)) || check_runs $on_default_branch
    [[ $on_default_branch == true ]] || return 0
    if [[ -z $INPUT_QUERY && ${#runs[@]} != 0 ]]; then
        logscan import "${runs[@]}" --commit "$GITHUB_SHA" --branch "$GITHUB_REF" --time "$(date -u +%FT%TZ)" \
            ${recorded[@]+"${recorded[@]}"} || fail "the results could not be recorded."
    fi
    if [[ $INPUT_WATCH == true && -d $LOGSCAN_STORE/archive ]]; then
        logscan watch --issues "$GITHUB_REPOSITORY" ${LOGSCAN_SLACK_URL:+--slack} ||
            fail "watch could not report everything. Its next pass will try again."
    fi
    save_store
}

step_report() {
    has_history || return 0
    logscan report --output "$work/report.html"
    echo "path=$work/report.html" >>"$GITHUB_OUTPUT"
    echo "name=logscan-report-$(printf '%s' "${INPUT_JOB:-$GITHUB_JOB}" | tr -cs 'A-Za-z0-9._' -)" >>"$GITHUB_OUTPUT"
}

step_conclude() {
    [[ -e $work/failures ]] || return 0
    sed 's/^/::error::logscan: /' "$work/failures"
    return 1
}

"step_$1"
