# Runs the tests, and shows them in GitLab's test tab, on CDash and on the merge request.
#
# Set these under Settings > CI/CD > Variables, and mask the tokens:
#   ASSAY_SOURCE                            what pip installs assay from, such as git+URL@COMMIT
#   CDASH_URL, CDASH_PROJECT, CDASH_TOKEN   for CDash; without CDASH_URL, nothing is uploaded
#   GITLAB_ACCESS_TOKEN                     with the scope `api`; without it, no comment is made

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_PIPELINE_SOURCE == "schedule"

test:
  image: python:3.12
  variables:
    CDASH_SITE: gitlab
    CDASH_BUILD_NAME: $CI_COMMIT_REF_SLUG-$CI_JOB_NAME_SLUG
    CDASH_GROUP: Continuous
  before_script:
    - python3 -m venv .venv
    - . .venv/bin/activate
    - pip install "assay @ $ASSAY_SOURCE"
  script:
    # A red run is reported too, and then fails the job. So does an upload that fails. The tests get no token.
    - status=0
    - pages=""
    - >-
      env -u CDASH_TOKEN -u GITLAB_ACCESS_TOKEN
      assay run --report junit=reports/junit.xml --report html=reports/report.html
      --report json=reports/run.json --report cdash=reports/cdash || status=$?
    - |
      if [ -n "$CDASH_URL" ]; then
        pages=$(assay submit cdash reports/cdash) || status=$?
      fi
    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ] && [ -n "$GITLAB_ACCESS_TOKEN" ]; then
        assay submit gitlab-mr reports/run.json --cdash-url "$pages" || status=$?
      fi
    - exit $status
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/junit.xml
