mod api_client;
mod machines;
