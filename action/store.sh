# Keeps $LOGSCAN_STORE on a git branch. The archive's files are named by their content, so jobs that push
# at the same time never conflict.
# shellcheck shell=bash disable=SC2154 # steps.sh sets work and remote

store_git() {
    # The token goes through the environment, so it is in no file and no command line.
    GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraheader \
        GIT_CONFIG_VALUE_0="Authorization: basic $(printf 'x-access-token:%s' "$GH_TOKEN" | base64 | tr -d '\n')" \
        git -C "$LOGSCAN_STORE" --git-dir "$work/store.git" --work-tree . -c core.autocrlf=false \
        -c core.excludesFile=/dev/null -c commit.gpgSign=false \
        -c user.name=logscan -c user.email=logscan@users.noreply.invalid "$@"
}

# Moves to the branch's newest commit, leaving the files as they are. A branch that does not exist yet is empty.
follow_branch() {
    local status=0
    store_git ls-remote --exit-code "$remote" "refs/heads/$INPUT_STORE_BRANCH" >/dev/null || status=$?
    ((status != 2)) || return 0
    store_git fetch --quiet --depth 1 "$remote" "refs/heads/$INPUT_STORE_BRANCH"
    store_git reset --quiet FETCH_HEAD
}

restore_store() {
    rm -rf "$LOGSCAN_STORE" "$work/store.git"
    mkdir "$LOGSCAN_STORE"
    git init --quiet --bare "$work/store.git"
    mkdir -p "$work/store.git/info"
    printf '%s\n' /tables/ /cache/ /drafts/ /bisections/ /lock >"$work/store.git/info/exclude"
    follow_branch
    if store_git rev-parse --quiet --verify HEAD >/dev/null; then
        store_git checkout --quiet -- .
        logscan store rebuild
    fi
}

save_store() {
    store_git add --all
    store_git diff --cached --name-only --no-renames -z >"$work/changed"
    [[ -s $work/changed ]] || return 0
    for attempt in 1 2 3 4 5; do
        # Only this job's own changes go on top of what others have pushed meanwhile.
        store_git update-index --add --remove -z --stdin <"$work/changed"
        store_git commit --quiet --allow-empty --message "Add the results of run $GITHUB_RUN_ID"
        if store_git push --quiet "$remote" "HEAD:refs/heads/$INPUT_STORE_BRANCH"; then
            return 0
        fi
        sleep $((RANDOM % attempt))
        follow_branch
    done
    fail "the store could not be pushed to $INPUT_STORE_BRANCH. The job needs the permission contents: write."
}
