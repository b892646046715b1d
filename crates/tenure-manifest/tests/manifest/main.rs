mod yaml_read;
