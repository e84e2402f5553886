# Inputs reach the scripts only as variables, never as part of their text.
name: Skein
description: Run a workflow script, pay only for what changed since the last job, and report its findings.

inputs:
  workflow:
    description: A saved workflow's name, or a script's path.
    required: true
  args:
    description: The script's args, as JSON.
    default: ''
  fail-on:
    description: Fail for a finding of this severity or worse. One of critical, high, medium, low and info.
    default: ''
  findings:
    description: The path of the result's list of findings, if it is not `findings`.
    default: ''
  max-total-tokens:
    description: The run pauses, and the job fails, once it has used this many tokens. The next job goes on from there.
    default: '2000000'
  max-cost:
    description: The same for its cost, which needs a price for the model.
    default: '0'
  approval-mode:
    description: What agents may do unasked. With no one to ask, all else is refused.
    default: default
  allow:
    description: Allow rules, one on each line.
    default: ''
  name:
    description: Names the cache, the artifact and the category in code scanning. Each use in a repository needs its own.
    default: skein
  upload-sarif:
    description: Send the findings of a complete run to code scanning. It needs the permission `security-events`.
    default: 'false'

outputs:
  run-id:
    description: Empty if no run started.
    value: ${{ steps.finish.outputs.run-id }}
  complete:
    description: "`true` if the run gave a list of findings, with no failure."
    value: ${{ steps.finish.outputs.complete }}
  report:
    description: The folder with report.md, report.sarif and report.html.
    value: ${{ steps.begin.outputs.dir }}/report

runs:
  using: composite
  steps:
    - name: Check who wrote the code
      id: begin
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        FAIL_ON: ${{ inputs.fail-on }}
        FROM_FORK: ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}
      run: |
        case "$GITHUB_EVENT_NAME" in
          pull_request | push | merge_group | schedule | workflow_dispatch | release) ;;
          *)
            echo "::error::Skein does not run on $GITHUB_EVENT_NAME, where a stranger's code or words can meet your secrets. Use pull_request."
            exit 1
            ;;
        esac
        if [[ ! $NAME =~ ^[A-Za-z0-9_-]+$ ]]; then
          echo "::error::The input 'name' takes letters, digits, - and _."
          exit 1
        fi
        if [ "$FROM_FORK" = true ]; then
          note="This pull request is from a fork, so Skein did not run. Read it, then push it to a branch of this repository."
          printf '## Not reviewed\n\n%s\n' "$note" >>"$GITHUB_STEP_SUMMARY"
          if [ -n "$FAIL_ON" ]; then
            echo "::error::$note"
            exit 1
          fi
          echo "::warning::$note"
          exit 0
        fi
        echo "dir=$RUNNER_TEMP/skein-$NAME" >>"$GITHUB_OUTPUT"
        command -v skein >/dev/null || echo "build=true" >>"$GITHUB_OUTPUT"

    - name: Set up Go
      if: steps.begin.outputs.build == 'true'
      uses: actions/setup-go@v6
      with:
        go-version: '1.26'
        cache: false

    - name: Build Skein at the action's own version
      if: steps.begin.outputs.build == 'true'
      shell: bash
      run: |
        CGO_ENABLED=0 go -C "$GITHUB_ACTION_PATH/../.." build -buildvcs=false -o "$RUNNER_TEMP/skein.bin/skein" ./cmd/skein
        echo "$RUNNER_TEMP/skein.bin" >>"$GITHUB_PATH"

    - name: Set up the sandbox
      if: steps.begin.outputs.dir != '' && runner.environment == 'github-hosted' && runner.os == 'Linux'
      continue-on-error: true # without one, commands that need it are refused, and the report says so
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        printf 'abi <abi/4.0>,\nprofile bwrap /usr/bin/bwrap flags=(unconfined) {\n  userns,\n}\n' | sudo apparmor_parser -r

    - name: Restore earlier replies
      if: steps.begin.outputs.dir != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.begin.outputs.dir }}/cache
        key: skein.${{ inputs.name }}.${{ github.run_id }}.${{ github.run_attempt }}
        restore-keys: skein.${{ inputs.name }}.

    - name: Run the workflow
      if: steps.begin.outputs.dir != ''
      shell: bash
      env:
        DIR: ${{ steps.begin.outputs.dir }}
        SKEIN_HOME: ${{ steps.begin.outputs.dir }}/home
        WORKFLOW: ${{ inputs.workflow }}
        ARGS: ${{ inputs.args }}
        FAIL_ON: ${{ inputs.fail-on }}
        FINDINGS: ${{ inputs.findings }}
        MAX_TOKENS: ${{ inputs.max-total-tokens }}
        MAX_COST: ${{ inputs.max-cost }}
        MODE: ${{ inputs.approval-mode }}
        ALLOW: ${{ inputs.allow }}
      run: |
        flags=(--max-total-tokens "$MAX_TOKENS" --max-cost "$MAX_COST" --approval-mode "$MODE")
        [ -z "$ARGS" ] || flags+=(--args "$ARGS")
        [ -z "$FAIL_ON" ] || flags+=(--fail-on "$FAIL_ON")
        [ -z "$FINDINGS" ] || flags+=(--findings "$FINDINGS")
        while read -r rule; do
          [ -z "$rule" ] || flags+=(--allow "$rule")
        done <<<"$ALLOW"

        # The log quotes models, and the runner would obey a workflow command in their words.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT
        "$GITHUB_ACTION_PATH/../skein-ci" run "$DIR" "${flags[@]}" -- "$WORKFLOW" 2>&1 &
        job=$!
        trap 'kill -TERM "$job"; wait "$job"' INT TERM
        wait "$job"

    - name: Export the run, and write its reports
      id: finish
      if: always() && steps.begin.outputs.dir != ''
      shell: bash
      env:
        DIR: ${{ steps.begin.outputs.dir }}
        SKEIN_HOME: ${{ steps.begin.outputs.dir }}/home
      run: |
        "$GITHUB_ACTION_PATH/../skein-ci" finish "$DIR" >>"$GITHUB_OUTPUT"
        cat "$DIR/report/report.md" >>"$GITHUB_STEP_SUMMARY"

    - name: Save the replies
      if: always() && steps.finish.outputs.run-id != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.begin.outputs.dir }}/cache
        key: skein.${{ inputs.name }}.${{ github.run_id }}.${{ github.run_attempt }}

    # Not the HTML, which has the transcripts: anyone can download a public repository's artifacts.
    - name: Keep the summary and the SARIF
      if: always() && steps.finish.outputs.run-id != ''
      uses: actions/upload-artifact@v5
      with:
        name: ${{ inputs.name }}-report
        overwrite: true
        path: |
          ${{ steps.begin.outputs.dir }}/report/report.md
          ${{ steps.begin.outputs.dir }}/report/report.sarif

    # Code scanning closes the alerts that an upload lacks, so a partial run must not make one.
    - name: Send the findings to code scanning
      if: always() && inputs.upload-sarif == 'true' && steps.finish.outputs.complete == 'true'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.begin.outputs.dir }}/report/report.sarif
        category: ${{ inputs.name }}
