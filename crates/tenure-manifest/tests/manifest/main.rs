mod fixture;
mod helm;
mod known_charts;
mod kustomize;
mod yaml_edit;
mod yaml_read;
