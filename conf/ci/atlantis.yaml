# For Atlantis's server-side repos.yaml. Give the server tfbell, and TFBELL_URL and TFBELL_SECRET in
# its environment. With TFBELL_SLACK_URL instead, point STATE_DIRECTORY into its persistent volume.
repos:
  - id: /.*/
    workflow: tfbell

workflows:
  tfbell:
    apply:
      steps:
        - run: >-
            tfbell run --organization "$BASE_REPO_NAME" --workspace "$REPO_REL_DIR:$WORKSPACE" --
            "terraform$ATLANTIS_TERRAFORM_VERSION" apply -no-color "$PLANFILE"
