# For .gitlab-ci.yml, in an image with terraform and tfbell. Set TFBELL_SLACK_URL, or TFBELL_URL and
# TFBELL_SECRET, as masked variables.
.tfbell:
  variables:
    STATE_DIRECTORY: $CI_PROJECT_DIR/.tfbell
  # What has been said, unless a gateway remembers it. Runners must share their cache.
  cache:
    key: tfbell-$CI_JOB_NAME_SLUG
    paths: [.tfbell]
    when: always

apply:
  extends: .tfbell
  resource_group: apply
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - terraform -chdir=live/prod init
    - tfbell run -- terraform -chdir=live/prod apply -auto-approve

drift:
  extends: .tfbell
  resource_group: drift
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - tfbell drift --recursive live/ --link "$CI_JOB_URL"
  allow_failure:
    exit_codes: 2
