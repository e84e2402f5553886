# Reviews each merge request. Copy this job into .gitlab-ci.yml, and see docs/ci.md.
skein-review:
  image:
    name: $SKEIN_IMAGE # built from deploy/Dockerfile
    entrypoint: ['']
  rules:
    # Never for a fork: a pipeline that a member starts for one would give its code the model's key.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  interruptible: true
  timeout: 1h
  variables:
    GIT_DEPTH: '0'
    SKEIN_HOME: /tmp/skein-$CI_JOB_ID
    # Less than the job's timeout, after which GitLab would run no after_script and save no cache.
    RUNNER_SCRIPT_TIMEOUT: 50m
  script:
    # The checkout belongs to the runner's user, not the image's.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
    - >-
      skein-ci run .skein-ci review --args "{\"base\": \"$CI_MERGE_REQUEST_DIFF_BASE_SHA\"}"
      --max-total-tokens 2000000 --fail-on high
  after_script:
    - skein-ci finish .skein-ci
    - rm -rf "$SKEIN_HOME"
  cache:
    key: skein-review-$CI_MERGE_REQUEST_IID
    paths: [.skein-ci/cache]
    when: always
  artifacts:
    expose_as: Review
    paths: [.skein-ci/report/report.md, .skein-ci/report/report.sarif]
    when: always
