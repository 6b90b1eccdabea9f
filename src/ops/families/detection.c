/* The operators that torchvision's detection models are built on. */
#include "ops/layers.h"

static void onnx_nms(tg_lower *lower)
{
    tg_value *boxes = tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "dets"), 0);
    tg_value *scores =
        tg_onnx_unsqueeze(lower, tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "scores"), 0), 0);
    tg_value *overlap =
        tg_onnx_unsqueeze(lower, tg_onnx_input_as(lower, "iou_threshold", TG_F32), 0);
    tg_value *kept =
        TG_ONNX(lower, "NonMaxSuppression", boxes, scores,
                TG_ONNX_SIZES(lower, tg_layer_size(lower->rule, "scores", 0)), overlap);
    /* Each row is an image, a class and a box. */
    tg_onnx_return(lower, tg_onnx_gather(lower, kept, 1, tg_onnx_scalar(lower, TG_I64, 2)));
}

static void infer_roi_align(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "rois", 0), tg_layer_size(rule, "input", 1),
                      tg_rule_sym(rule, "pooled_height"), tg_rule_sym(rule, "pooled_width")};
    tg_rule_result_sized(rule, sizes, TG_COUNT(sizes));
}

static void onnx_roi_align(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    int64_t samples = tg_rule_int(rule, "sampling_ratio");
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_STR("coordinate_transformation_mode",
                        tg_rule_flag(rule, "aligned") ? "half_pixel" : "output_half_pixel"),
                 TG_INT("output_height", tg_rule_int(rule, "pooled_height")),
                 TG_INT("output_width", tg_rule_int(rule, "pooled_width")),
                 TG_INT("sampling_ratio", samples > 0 ? samples : 0),
                 TG_FLOAT("spatial_scale", tg_rule_double(rule, "spatial_scale")));
    /* Each region is the number of an image, and then a box. */
    tg_value *regions = tg_onnx_input(lower, "rois");
    tg_value *images = tg_onnx_gather(lower, regions, 1, tg_onnx_scalar(lower, TG_I64, 0));
    tg_value *boxes = tg_onnx_gather(lower, regions, 1, TG_ONNX_INTS(lower, 1, 2, 3, 4));
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "RoiAlign", attrs, tg_onnx_input(lower, "input"),
                                       boxes, tg_onnx_cast(lower, images, TG_I64)));
}

static void infer_roi_pool(tg_rule *rule)
{
    infer_roi_align(rule);
    infer_roi_align(rule); /* where each maximum is */
}

static void onnx_roi_pool(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const int64_t shape[] = {tg_rule_int(rule, "pooled_height"), tg_rule_int(rule, "pooled_width")};
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_INTS("pooled_shape", shape, 2),
                 TG_FLOAT("spatial_scale", tg_rule_double(rule, "spatial_scale")));
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "MaxRoiPool", attrs, tg_onnx_input(lower, "input"),
                                       tg_onnx_input(lower, "rois")));
}

static void infer_deformable(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "input", 0), tg_layer_size(rule, "weight", 0),
                      tg_layer_size(rule, "offset", 2), tg_layer_size(rule, "offset", 3)};
    tg_rule_result_sized(rule, sizes, TG_COUNT(sizes));
}

static void onnx_deformable(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const int64_t strides[] = {tg_rule_int(rule, "stride_h"), tg_rule_int(rule, "stride_w")};
    const int64_t dilations[] = {tg_rule_int(rule, "dilation_h"), tg_rule_int(rule, "dilation_w")};
    int64_t top = tg_rule_int(rule, "pad_h"), left = tg_rule_int(rule, "pad_w");
    const int64_t pads[] = {top, left, top, left};
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_INTS("dilations", dilations, 2), TG_INT("group", tg_rule_int(rule, "groups")),
                 TG_INT("offset_group", tg_rule_int(rule, "offset_groups")),
                 TG_INTS("pads", pads, 4), TG_INTS("strides", strides, 2));
    tg_value *mask = tg_rule_flag(rule, "use_mask") ? tg_onnx_input(lower, "mask") : NULL;
    tg_onnx_return(lower,
                   TG_ONNX_WITH(lower, "DeformConv", attrs, tg_onnx_input(lower, "input"),
                                tg_onnx_input(lower, "weight"), tg_onnx_input(lower, "offset"),
                                tg_onnx_input(lower, "bias"), mask));
}

static const tg_op_row rows[] = {
    {"torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
     tg_infer_vector_from_data, onnx_nms, TG_OP_DATA_SIZED},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
     "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
     infer_roi_align, onnx_roi_align},
    {"torchvision::roi_pool(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
     "SymInt pooled_width) -> (Tensor, Tensor)",
     infer_roi_pool, onnx_roi_pool},
    {"torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor "
     "bias, SymInt stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, "
     "SymInt dilation_w, SymInt groups, SymInt offset_groups, bool use_mask) -> Tensor",
     infer_deformable, onnx_deformable},
};

TG_FAMILY(detection, "Object detection (torchvision)", rows);
