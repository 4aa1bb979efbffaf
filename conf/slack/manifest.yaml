# At api.slack.com/apps, choose Create New App, then From a manifest, and paste this.
display_information:
  name: tfbell
  description: Failed Terraform runs and drift, with buttons to answer them
features:
  bot_user:
    display_name: tfbell
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false
