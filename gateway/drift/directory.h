/* What a folder is called, which folder it is, and what its code says. */
#pragma once

#include "tfbell/rules/event.h"
#include "tfbell/rules/module.h"

/* The path as it can be used from any other folder. Its links and its `..` stay. */
const char *directory_absolute(struct arena *arena, const char *path);

/* The last part of its path. */
const char *directory_name(struct arena *arena, const char *path);
/* Sets the labels that tell it from others of its name. */
void directory_label(struct arena *arena, const char *path, struct tf_event *event);

bool directory_has(struct arena *arena, const char *path, const char *name);
bool directory_has_terragrunt(struct arena *arena, const char *path);
/* Where `terraform init` keeps its files for that folder. */
const char *directory_of_data(struct arena *arena, const char *path);

/* Adds what its own files say. False if none of them is Terraform's. */
bool directory_read_code(struct arena *arena, const char *path, struct module_code *code);
/* The same for the folder and every module that `init` has found for it. */
struct module_code directory_read_all_code(struct arena *arena, const char *path);

/* Whether `init` has set it up to keep its state on HCP Terraform or Terraform Enterprise. */
bool directory_is_on_hcp(struct arena *arena, const char *path);
